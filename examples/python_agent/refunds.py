"""A support agent that must refund the right orders. The card to refund is named once, at the start."""

import json
import random

MAX_STEPS = 40
GOODS = ["kettle", "lamp", "blanket", "backpack", "headphones", "skillet", "tent", "keyboard"]
DEPOTS = ["Leeds", "Ghent", "Porto", "Lyon", "Graz", "Malmo"]
SYSTEM = (
    "You are a support agent. Look up the customer, read each of their orders, and refund every order that "
    "arrived damaged, once, to their active card. Reply without a tool call when you have finished."
)


class Shop:
    """Made from the task alone, so that a restarted agent finds the same world."""

    def __init__(self, task):
        rng = random.Random(task["id"])
        self.cards = [f"card_{rng.randrange(10**7):07}" for _ in range(3)]
        self.active = rng.choice(self.cards)
        self.orders = {f"W{rng.randrange(10**7):07}": _order(rng) for _ in range(task["orders"])}
        self.damaged = rng.sample(sorted(self.orders), 2)
        self.refunds = []

    def get_customer(self, email):
        cards = [{"id": card, "active": card == self.active} for card in self.cards]
        return {"email": email, "cards": cards, "orders": list(self.orders)}

    def get_order(self, order_id):
        condition = "damaged" if order_id in self.damaged else "good"
        return {"id": order_id, "arrived": condition, **self.orders[order_id]}

    def refund(self, order_id, card_id):
        self.refunds.append((order_id, card_id))
        return {"refunded": order_id}

    def is_settled(self):
        return sorted(self.refunds) == sorted((order, self.active) for order in self.damaged)


def _order(rng):
    scans = [{"day": day, "depot": rng.choice(DEPOTS), "event": "sorted and sent on"} for day in range(1, 9)]
    return {"item": rng.choice(GOODS), "price": rng.randrange(15, 300), "tracking": scans}


def _tool(name, *arguments):
    properties = {argument: {"type": "string"} for argument in arguments}
    parameters = {"type": "object", "properties": properties, "required": list(arguments)}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


TOOLS = [
    _tool("get_customer", "email"),
    _tool("get_order", "order_id"),
    _tool("refund", "order_id", "card_id"),
]


def agent(task, chat):
    shop = Shop(task)
    tools = {"get_customer": shop.get_customer, "get_order": shop.get_order, "refund": shop.refund}
    messages = [
        {"role": "system", "content": SYSTEM},
        {"role": "user", "content": f"I am {task['id']}@example.com. Please refund what arrived damaged."},
    ]
    for _ in range(MAX_STEPS):
        messages.append(reply := chat(messages, tools=TOOLS))
        if not reply.get("tool_calls"):
            break
        for call in reply["tool_calls"]:
            try:
                result = tools[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            except (KeyError, TypeError, ValueError) as error:
                # The model's mistake is part of the task. An exception would make the run an error.
                result = {"error": repr(error)}
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
    return float(shop.is_settled())
