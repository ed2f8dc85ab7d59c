"""Write the prompts for indirect object identification: python assets/make_ioi.py

The task is that of Wang et al. (2022): two people are named, one of them again as the subject, and
the sentence should end with the other. Half the prompts name the answer first. The two sets have
the same prompts. In `ioi`, a counterfactual has the other person as its subject, as in MIB (Mueller
et al. 2025). In `ioi-abc` it has three other names, as in Wang et al. and in Edge Pruning.
"""

import csv
import json
import random
from pathlib import Path

NAMES = (
    "Adam Alice Anna Ben Carl Clara Daniel David Diana Emily Emma Eric Frank George Grace Hannah "
    "Helen Henry Jack James Jane John Julia Kate Kevin Laura Lisa Lucy Maria Mark Martin Mary "
    "Nancy Oliver Paul Peter Rachel Robert Ruth Sam Sarah Simon Sophie Susan Thomas Tom Victor "
    "Wendy"
)
PLACES = "library market museum harbour bakery theatre beach cafe farm airport"
THINGS = "letter ticket map camera sandwich notebook key blanket coin towel"
TEMPLATES = (
    "When {a} and {b} arrived at the {place}, {subject} handed a {thing} to",
    "As {a} and {b} were leaving the {place}, {subject} passed a {thing} to",
    "Once {a} and {b} had reached the {place}, {subject} gave the {thing} to",
    "Yesterday {a} and {b} met at the {place}, and {subject} lent a {thing} to",
    "Before {a} and {b} left the {place}, {subject} offered a {thing} to",
    "Because {a} and {b} were late for the {place}, {subject} threw the {thing} to",
)
COUNT = 1200


def write_set(name: str, answers: dict[str, tuple[str, str]], counterfactuals: list[str]) -> None:
    folder = Path(__file__).parent / name
    folder.mkdir(exist_ok=True)
    with (folder / "prompts.csv").open("w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["prompt", "correct", "wrong", "counterfactual"])
        for (prompt, both), other in zip(answers.items(), counterfactuals, strict=True):
            table.writerow([prompt, *both, other])
    about = {"synthetic": True, "credit": "earwire's templates for the task of Wang et al. (2022)"}
    (folder / "about.json").write_text(json.dumps(about) + "\n")


def flipped(prompt: str, answer: str, subject: str) -> str:
    return f" {answer} ".join(prompt.rsplit(f" {subject} ", 1))


def with_strangers(prompt: str, named: tuple[str, str], rng: random.Random) -> str:
    strangers = iter(rng.sample([name for name in NAMES.split() if name not in named], 3))
    return " ".join(next(strangers) if word in named else word for word in prompt.split())


if __name__ == "__main__":
    rng = random.Random(0)
    rows: dict[str, tuple[str, str]] = {}
    while len(rows) < COUNT:
        answer, subject = rng.sample(NAMES.split(), 2)
        a, b = (answer, subject) if len(rows) % 2 else (subject, answer)
        words = {"place": rng.choice(PLACES.split()), "thing": rng.choice(THINGS.split())}
        template = TEMPLATES[len(rows) // 2 % len(TEMPLATES)]
        rows[template.format(a=a, b=b, subject=subject, **words)] = (answer, subject)
    write_set("ioi", rows, [flipped(prompt, *named) for prompt, named in rows.items()])
    write_set("ioi-abc", rows, [with_strangers(*row, rng) for row in rows.items()])
