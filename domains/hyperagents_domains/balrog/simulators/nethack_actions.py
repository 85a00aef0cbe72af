"""NetHack's commands as words, each with its key and its meaning."""

import string

META, CONTROL = 0x80, 0x1F
DIRECTIONS = {
    "north": "k",
    "east": "l",
    "south": "j",
    "west": "h",
    "northeast": "u",
    "southeast": "n",
    "southwest": "b",
    "northwest": "y",
}
Commands = dict[str, tuple[int, str]]

# A MiniHack level offers those of these that its simulator allows.
BASIC: Commands = {
    **{name: (ord(key), f"step or attack {name}") for name, key in DIRECTIONS.items()},
    **{f"far {name}": (ord(key.upper()), f"run {name}") for name, key in DIRECTIONS.items()},
    "up": (ord("<"), "climb the stairs that you stand on"),
    "down": (ord(">"), "descend the stairs that you stand on"),
    "wait": (ord("."), "rest for a turn"),
    "more": (ord("\r"), "confirm a menu or a line of text"),
    "esc": (CONTROL & ord("["), "leave a menu or question"),
    "apply": (ord("a"), "use a tool"),
    "close": (ord("c"), "close a door"),
    "open": (ord("o"), "open a door"),
    "eat": (ord("e"), "eat something"),
    "force": (META | ord("f"), "force a lock"),
    "kick": (CONTROL & ord("d"), "kick a door, chest or monster"),
    "loot": (META | ord("l"), "look into a container on the floor"),
    "pickup": (ord(","), "take what lies here"),
    "pray": (META | ord("p"), "ask your god for help"),
    "puton": (ord("P"), "put on a ring or amulet"),
    "quaff": (ord("q"), "drink something"),
    "search": (ord("s"), "look for hidden doors and passages nearby"),
    "zap": (ord("z"), "zap a wand"),
}
FULL: Commands = BASIC | {
    "annotate": (META | ord("A"), "name this level"),
    "call": (ord("C"), "name a monster or object"),
    "cast": (ord("Z"), "cast a spell"),
    "chat": (META | ord("c"), "talk to someone"),
    "dip": (META | ord("d"), "dip an object into something"),
    "drop": (ord("d"), "drop an object"),
    "droptype": (ord("D"), "drop objects by kind"),
    "engrave": (ord("E"), "write on the floor"),
    "enhance": (META | ord("e"), "advance a skill"),
    "fight": (ord("F"), "attack in a direction, even if you see nothing there"),
    "fire": (ord("f"), "shoot from your quiver"),
    "inventory": (ord("i"), "show what you carry"),
    "invoke": (META | ord("i"), "use an object's special power"),
    "jump": (META | ord("j"), "jump to a place"),
    "look": (ord(":"), "see what lies here"),
    "monster": (META | ord("m"), "use the ability of your present form"),
    "offer": (META | ord("o"), "sacrifice on an altar"),
    "overview": (CONTROL & ord("o"), "list the levels that you know"),
    "pay": (ord("p"), "pay a shopkeeper"),
    "quiver": (ord("Q"), "choose ammunition"),
    "read": (ord("r"), "read a scroll or book"),
    "remove": (ord("R"), "take off a ring or amulet"),
    "rub": (META | ord("r"), "rub a lamp or stone"),
    "sit": (META | ord("s"), "sit down"),
    "swap": (ord("x"), "change to your other weapon"),
    "takeoff": (ord("T"), "take off one piece of armour"),
    "takeoffall": (ord("A"), "take off several things"),
    "teleport": (CONTROL & ord("t"), "teleport, if you are able to"),
    "throw": (ord("t"), "throw something"),
    "travel": (ord("_"), "walk to a place that you then choose with the cursor"),
    "twoweapon": (ord("X"), "start or stop fighting with two weapons"),
    "untrap": (META | ord("u"), "disarm a trap"),
    "wear": (ord("W"), "put on armour"),
    "wield": (ord("w"), "take a weapon in hand"),
    "wipe": (META | ord("w"), "wipe your face"),
    "minus": (ord("-"), "choose your bare hands or nothing"),
    "space": (ord(" "), "go to a menu's next page"),
    "apos": (ord("'"), "type an apostrophe"),
}
SINGLE_KEYS_HINT = "A single letter or digit is an action too: use it to answer a question or to choose from a menu."
SINGLE_KEYS = {key: ord(key) for key in string.ascii_letters + string.digits}
