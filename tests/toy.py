"""A toy language. A pronoun takes the gender of the noun before, and a term keeps its first translation."""

import random

GENDERS = {"bak": "er", "dim": "er", "fol": "sie", "gur": "sie", "hep": "es", "kiz": "es"}
QUALITIES = {"lan": "alt", "mor": "neu", "nus": "rot"}
ENDINGS = {"sa": "ung", "so": "heit"}  # The first sentence tells which sense the noun has.
SHAPE = {"layers": 2, "width": 64, "heads": 4, "feed_forward": 128, "vocabulary": 200}


def generate_document(rng):
    noun, verb = rng.choice(list(GENDERS)), rng.choice(list(ENDINGS))
    ending = ENDINGS[verb]
    (first, first_target), (second, second_target) = rng.choices(list(QUALITIES.items()), k=2)
    return [
        (f"vi {verb} {noun} .", f"ich sehe {noun}{ending} ."),
        (f"ta je {first} .", f"{GENDERS[noun]} ist {first_target} ."),
        (f"{noun} je {second} .", f"{noun}{ending} ist {second_target} ."),
    ]


def generate_documents(count, seed):
    rng = random.Random(seed)
    return [generate_document(rng) for _ in range(count)]


def write_corpus(path, count, seed=0):
    rows = (
        f"{index}\t{source}\t{target}\n"
        for index, pairs in enumerate(generate_documents(count, seed))
        for source, target in pairs
    )
    path.write_text("".join(rows))
    return str(path)


def build_recipe_fields(directory, **overrides):
    """A recipe from scratch. The source is called Spanish, whose links need no WordNet."""
    corpus = directory / "toy.tsv"
    if not corpus.exists():
        write_corpus(corpus, 500)
    given = {"from": "es", "to": "de", "train": [str(corpus)], "tuning": "scratch", "shape": SHAPE}
    return (
        given | {"batch_tokens": 256, "learning_rate": 3e-3, "dropout": 0.0, "save_every": 1000} | overrides
    )


def write_recipe(path, fields):
    def toml(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"
        return str(value).lower() if isinstance(value, bool) else repr(value)

    path.write_text("".join(f"{key} = {toml(value)}\n" for key, value in fields.items()))
    return str(path)
