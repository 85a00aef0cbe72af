"""How each kind of agent takes its turns in a conversation. The answer is the last thing that the agent says."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from hyperagents.agents.chat import chat
from hyperagents.agents.placeholders import as_text
from hyperagents.agents.prompt import DOMAIN
from hyperagents.agents.relay import Session
from hyperagents.agents.text_agent import TextAgent
from hyperagents.agents.turns import chat_name
from hyperagents.api.base import Json
from hyperagents.records.media import in_words, is_recorded
from hyperagents.trials.conversation.conversation import Conversation
from hyperagents.trials.conversation.schemas import as_function
from hyperagents.trials.conversation.tool_turns import tool_message

MESSAGES, TRANSCRIPT = "messages", "conversation"
"""The inputs that an agent with code gets in addition, if the task has a user."""


async def converse_by_prompt(conversation: Conversation, agent: TextAgent, session: Session, inputs: Json) -> str:
    """The model gets the tools as functions. A reply with no tool call goes to the user."""
    messages, functions = agent.messages(inputs), list(map(as_function, conversation.tools))
    if conversation.has_user:
        await conversation.begin()
        messages = [*before_the_user(messages, inputs), *conversation.record.messages]
    else:
        _record_request(conversation, inputs)
    while True:
        reply = await chat(session, messages, functions)
        messages.append(reply.message)
        for number, asked in enumerate(reply.tool_calls):
            made = await conversation.call_tool(asked.name, asked.arguments, remark="" if number else reply.text)
            if conversation.turn_ended.is_set():
                return reply.text
            messages.append(tool_message(asked, made))
        if not reply.tool_calls:
            heard = await conversation.say(reply.text) if reply.text else None
            if heard is None or conversation.is_over:
                return reply.text
            messages.append({"role": "user", "content": heard})


async def converse_by_asking(
    conversation: Conversation,
    ask: Callable[[Json], Awaitable[Any]],
    end_process: Callable[[], Awaitable[None]],
    inputs: Json,
) -> Any:
    """The agent's output goes to the user, and the agent is asked again for as long as the user has more to say.

    Each turn has a new process. An agent that was written for one question often fails on a second: after
    `asyncio.run`, for one, its library's HTTP client belongs to a closed loop.
    """
    if not conversation.has_user:
        _record_request(conversation, inputs)
    elif not conversation.record.messages:
        await conversation.begin()
    while True:
        asked = ask(inputs | _history(conversation.record.messages) if conversation.has_user else inputs)
        answer = await _until_turn_ends(conversation, asked)
        if conversation.turn_ended.is_set():
            return answer
        text = "" if answer is None else as_text(answer).strip()
        heard = await conversation.say(text) if text else None
        if heard is None or conversation.is_over:
            return answer
        await end_process()


async def _until_turn_ends(conversation: Conversation, asked: Awaitable[Any]) -> Any:
    """The agent's answer. Once a tool ends the turn, the agent is stopped, and what it then does is ignored."""
    answer, ended = asyncio.ensure_future(asked), asyncio.ensure_future(conversation.turn_ended.wait())
    try:
        await asyncio.wait([answer, ended], return_when=asyncio.FIRST_COMPLETED)
    finally:
        answer.cancel()
        ended.cancel()
        await asyncio.gather(answer, ended, return_exceptions=True)
    return "" if conversation.turn_ended.is_set() else answer.result()


def _record_request(conversation: Conversation, inputs: Json) -> None:
    """Without a user, the task's input is the user's message. Of a recorded chat, that is its last message."""
    if chat := next(filter(is_recorded, in_words(inputs).values()), None):
        conversation.record.add_message("user", as_text(chat[-1]["content"]))
    elif own := {name: value for name, value in in_words(inputs).items() if name != DOMAIN}:
        conversation.record.add_message("user", as_text(next(iter(own.values())) if len(own) == 1 else own))


def before_the_user(messages: Sequence[Json], inputs: Json) -> list[Json]:
    """The prompt is the system message. Inputs that it does not name follow it there, since no user said them."""
    *earlier, last = messages
    if chat_name(inputs) or not isinstance(last["content"], str):  # only a user's message may have images
        return list(messages)
    if earlier and earlier[0]["role"] == "system":
        return [{"role": "system", "content": f"{earlier[0]['content']}\n\n{last['content']}"}, *earlier[1:]]
    return [{"role": "system", "content": last["content"]}, *earlier]


def _history(messages: Sequence[Json]) -> Json:
    """As turns, and as one text for an agent that takes a string and remembers nothing."""
    turns, lines = [], []
    for message in messages:
        if calls := message.get("tool_calls"):
            lines += [f"You called {each['function']['name']}({each['function']['arguments']})" for each in calls]
        elif message["role"] == "tool":
            lines.append(f"It returned: {message['content']}")
        else:
            turns.append(message)
            lines.append(f"{'User' if message['role'] == 'user' else 'You'}: {message['content']}")
    return {MESSAGES: turns, TRANSCRIPT: "\n\n".join(lines)}
