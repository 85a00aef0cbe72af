"""The open accounts, by the key that an agent calls with."""

import asyncio
import hmac
from collections import defaultdict

from hyperagents.archive import layout
from hyperagents.archive.store import Store, required, several
from hyperagents.gateway.accounts.account import Account
from hyperagents.gateway.accounts.fence import Attempt
from hyperagents.gateway.accounts.purse import Purse
from hyperagents.gateway.accounts.roster import Roster
from hyperagents.gateway.ledger import Ledger
from hyperagents.gateway.protocol import AccountRequest, Payer, Statement
from hyperagents.records.call import Call


class Accounts:
    def __init__(self, token: str, roster: Roster, ledger: Ledger, store: Store) -> None:
        self._token, self._roster, self._ledger, self._store = token, roster, ledger, store
        self._by_work: dict[str, dict[str, Account]] = defaultdict(dict)
        self._purses: dict[str, Purse] = {}
        self._resuming = asyncio.Lock()

    async def open(self, terms: AccountRequest, attempt: Attempt) -> str:
        """Returns the account's key. The key is derived, so that it stays valid when the gateway restarts."""
        worker, accounts = attempt.holder.worker, self._by_work[attempt.work]
        key = "sk-" + hmac.digest(self._token.encode(), f"{worker}/{terms.account}".encode(), "sha256").hex()[:32]
        earlier: list[Call] = []
        if terms.resumes:
            async with self._resuming:
                earlier = await self._calls_of(terms.account) if key not in accounts else []
        payers = await self._purse_of(terms.payer) if terms.payer else None
        accounts.setdefault(key, Account(terms, worker, earlier, self._roster, self._ledger, self._store, payers))
        return key

    async def _purse_of(self, payer: Payer) -> Purse:
        if payer.account not in self._purses:
            async with self._resuming:
                if payer.account not in self._purses:
                    calls, of_drafts = await self._calls_of(payer.account), await self._calls_of(payer.drafts)
                    self._purses[payer.account] = Purse(calls, of_drafts)
        return self._purses[payer.account]

    async def _calls_of(self, account: str) -> list[Call]:
        stored = await self._store.keys(layout.calls(account))
        return await several(required(self._store, each, Call.model_validate_json) for each in stored)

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
