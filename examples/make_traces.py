"""Prints made-up traces of a shop's help desk, as OpenAI chat JSON Lines with thumbs. No model or person took part."""

import argparse
import json
import random
from datetime import UTC, datetime, timedelta

PROMPT = "You work at the help desk of Lamplight, an online shop. Be brief and polite.\nToday is {day}."
# Each week's topics. A topic has ways to ask about it, and the shop's answer.
TOPICS = {
    1: [
        (["How long is the warranty on a {}?", "Has my {} a warranty?"], "The warranty lasts two years."),
        (["What is delivery for a {}?", "Is delivery of a {} free?"], "Delivery is free above 40 euros."),
        (["Where is the invoice for my {}?", "I need an invoice for a {}."], "Each invoice is under Orders."),
        (["Is there a discount on a {}?", "Any discount for a {}?"], "Students get a discount of ten percent."),
        (["Can I exchange my {}?", "How do I exchange a {}?"], "You may exchange anything within 30 days."),
    ],
    2: [
        (["Who does the assembly of a {}?", "Does a {} need assembly?"], "Our driver does the assembly at no charge."),
        (["Can I pay for a {} by voucher?", "Is my voucher good for a {}?"], "Enter the voucher code at checkout."),
        (["Will you recycle my old {}?", "Where do I recycle a {}?"], "Every branch will recycle old goods."),
    ],
}
ITEMS = ["lamp", "desk", "chair", "radio", "clock", "rug", "vase", "shelf", "sofa", "bed", "fan", "mug"]
UNHELPFUL = "I am sorry, but I cannot help with that."

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--week", type=int, choices=list(TOPICS), default=1, help="each week has new topics")
week = parser.parse_args().week

chance, start = random.Random(week - 1), datetime(2026, 3, 2, tzinfo=UTC) + timedelta(weeks=week - 1)
questions = [(way.format(item), answer) for ways, answer in TOPICS[week] for way in ways for item in ITEMS]
chance.shuffle(questions)
for number, (question, answer) in enumerate(questions):
    time, went_well = start + timedelta(minutes=80 * number), chance.random() < 0.7
    messages = [
        {"role": "system", "content": PROMPT.format(day=time.date())},
        {"role": "user", "content": question},
        {"role": "assistant", "content": answer if went_well else UNHELPFUL},
    ]
    line: dict[str, object] = {
        "conversation_id": f"w{week}-{number}",
        "timestamp": time.isoformat(),
        "messages": messages,
    }
    if chance.random() < 0.7:
        line["thumbs"] = "up" if went_well else "down"
        if not went_well:
            line["comment"] = f'No help at all. It should say "{answer}"'
    print(json.dumps(line))
