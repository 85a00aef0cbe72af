"""Prints made-up traces of a shop's help desk, as OpenAI chat JSON Lines with thumbs. No model or person took part."""

import json
import random
from datetime import UTC, datetime, timedelta

PROMPT = "You work at the help desk of Lamplight, an online shop. Be brief and polite.\nToday is {day}."
# Each topic has ways to ask about it, and the shop's answer.
TOPICS = [
    (["How long is the warranty on a {}?", "Has my {} a warranty?"], "The warranty lasts two years."),
    (["What is delivery for a {}?", "Is delivery of a {} free?"], "Delivery is free above 40 euros."),
    (["Where is the invoice for my {}?", "I need an invoice for a {}."], "Each invoice is under Account, then Orders."),
    (["Is there a discount on a {}?", "Any discount for a {}?"], "Students get a discount of ten percent."),
    (["Can I exchange my {}?", "How do I exchange a {}?"], "You may exchange anything within 30 days."),
]
ITEMS = ["lamp", "desk", "chair", "radio", "clock", "rug", "vase", "shelf", "sofa", "bed", "fan", "mug"]
UNHELPFUL = "I am sorry, but I cannot help with that."

chance, start = random.Random(0), datetime(2026, 3, 2, tzinfo=UTC)
questions = [(way.format(item), answer) for ways, answer in TOPICS for way in ways for item in ITEMS]
chance.shuffle(questions)
for number, (question, answer) in enumerate(questions):
    time, went_well = start + timedelta(minutes=80 * number), chance.random() < 0.7
    messages = [
        {"role": "system", "content": PROMPT.format(day=time.date())},
        {"role": "user", "content": question},
        {"role": "assistant", "content": answer if went_well else UNHELPFUL},
    ]
    line: dict[str, object] = {"conversation_id": f"c{number}", "timestamp": time.isoformat(), "messages": messages}
    if chance.random() < 0.7:
        line["thumbs"] = "up" if went_well else "down"
        if not went_well:
            line["comment"] = f'No help at all. It should say "{answer}"'
    print(json.dumps(line))
