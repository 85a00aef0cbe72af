"""The open accounts, by the key that an agent calls with."""

import asyncio
import hmac
from collections import defaultdict

from hyperagents.archive import layout
from hyperagents.archive.store import Store, required, several
from hyperagents.gateway.accounts.account import Account
from hyperagents.gateway.accounts.fence import Attempt
from hyperagents.gateway.accounts.roster import Roster
from hyperagents.gateway.ledger import Ledger
from hyperagents.gateway.protocol import AccountRequest, Statement
from hyperagents.records.call import Call


class Accounts:
    def __init__(self, token: str, roster: Roster, ledger: Ledger, store: Store) -> None:
        self._token, self._roster, self._ledger, self._store = token, roster, ledger, store
        self._by_work: dict[str, dict[str, Account]] = defaultdict(dict)
        self._resuming = asyncio.Lock()

    async def open(self, terms: AccountRequest, attempt: Attempt) -> str:
        """Returns the account's key. The key is derived, so that it stays valid when the gateway restarts."""
        worker, accounts = attempt.holder.worker, self._by_work[attempt.work]
        key = "sk-" + hmac.digest(self._token.encode(), f"{worker}/{terms.account}".encode(), "sha256").hex()[:32]
        earlier: list[Call] = []
        if terms.resumes:
            async with self._resuming:
                stored = await self._store.keys(layout.calls(terms.account)) if key not in accounts else []
                earlier = await several(required(self._store, each, Call.model_validate_json) for each in stored)
        accounts.setdefault(key, Account(terms, worker, earlier, self._roster, self._ledger, self._store))
        return key

    def find(self, key: str, attempt: Attempt) -> Account | None:
        return self._by_work[attempt.work].get(key)

    async def close(self, key: str, attempt: Attempt) -> Statement | None:
        statement = await account.close() if (account := self.find(key, attempt)) else None
        self._by_work[attempt.work].pop(key, None)
        return statement

    async def close_all(self, work: str) -> None:
        """Closes the accounts of a superseded attempt. Once this returns, all their calls are recorded."""
        accounts = self._by_work[work]
        for key, account in list(accounts.items()):
            await account.close()
            accounts.pop(key, None)
