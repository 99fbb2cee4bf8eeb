"""Expands the templates in this directory into TSV corpora: `python generate.py OUTPUT_DIRECTORY`."""

import csv
import random
import re
import sys
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

TEMPLATE_DIRECTORY = Path(__file__).parent
COLUMNS = {"de": 1, "fr": 2}
FRAME_DOCUMENT_COUNT, SCENE_DOCUMENT_COUNT = 20_000, 24_000
ENDING_WEIGHTS = (4, 5, 3, 1, 1)  # sampling weights of `endings` in `generate_scenes`
FILLER_RATIO, UNRELATED_OPENING_RATIO, NO_NOUN_RATIO, IMPERSONAL_RATIO = 0.2, 0.4, 0.03, 0.4
# Roles of the sentences of a document, with sampling weights. "other" mentions a distractor noun.
ROLE_SEQUENCE_WEIGHTS = {
    ("mention", "pronoun"): 46,
    ("other", "mention", "pronoun"): 14,
    ("mention", "aside", "pronoun"): 10,
    ("mention", "pronoun", "pronoun"): 12,
    ("mention", "impersonal"): 14,
    ("mention", "pronoun", "impersonal"): 4,
}
ELISIONS = {"le ": "l'", "la ": "l'", "ce ": "cet ", "ma ": "mon ", "ta ": "ton ", "sa ": "son "}
ELISIONS |= {"du ": "de l'", "au ": "à l'"}


def read_table(name: str) -> list[dict[str, str]]:
    with (TEMPLATE_DIRECTORY / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def select_option(template: str, option: int) -> str:
    return re.sub(r"\[(.*?)\]", lambda match: match[1].split("|")[option], template)


def elide_article(match: re.Match[str]) -> str:
    form = ELISIONS[match[0].lower()]
    return form.capitalize() if match[0].istitle() else form


def fill_frame(frame: dict[str, str], noun: dict[str, str], language: str) -> tuple[str, str]:
    source, target = frame["en"], select_option(frame[language], "mfn".index(noun[f"{language}_gender"]))
    if noun["en"][0] in "aeiou":
        source = re.sub(r"\b([Aa]) (?=\{\})", r"\1n ", source)
    if language == "fr" and noun["fr"][0] in "aâeéèêiîoœuh":
        target = re.sub(rf"(?i)\b(?:{'|'.join(ELISIONS)})(?=\{{\}})", elide_article, target)
    return source.replace("{}", noun["en"]), target.replace("{}", noun[language])


def generate_frames(language: str):
    rng = random.Random(language)
    nouns, frames = read_table("nouns.tsv"), read_table("frames.tsv")

    def sample_sentence(role: str, noun: dict[str, str]) -> tuple[str, str]:
        if role == "other":
            role, noun = "mention", rng.choice(nouns)
        noun_classes = {"any", noun["class"]}
        candidates = [
            frame
            for frame in frames
            if frame["role"] == role and noun_classes & set(frame["classes"].split(","))
        ]
        return fill_frame(rng.choice(candidates), noun, language)

    for roles in rng.choices(
        list(ROLE_SEQUENCE_WEIGHTS), list(ROLE_SEQUENCE_WEIGHTS.values()), k=FRAME_DOCUMENT_COUNT
    ):
        noun = rng.choice(nouns)
        yield [sample_sentence(role, noun) for role in roles]


def read_blocks(name: str) -> list[list[list[str]]]:
    text = (TEMPLATE_DIRECTORY / name).read_text(encoding="utf-8").strip()
    return [[line.split("\t") for line in block.strip().split("\n")] for block in text.split("\n\n")]


def expand_variants(name: str, option_count: int, language: str):
    for block in read_blocks(name):
        for option in range(option_count if "[" in "".join(chain(*block)) else 1):
            yield [
                (select_option(row[0], option), select_option(row[COLUMNS[language]], option))
                for row in block
            ]


def generate_passages(language: str):
    return chain(expand_variants("dialogue.txt", 3, language), expand_variants("prose.txt", 3, language))


def generate_people(language: str):
    """After an unrelated context, a noun takes the masculine form."""
    rng, scenes = random.Random(language), read_scenes(language)
    for index, passage in enumerate(expand_variants("people.txt", 2, language)):
        yield passage
        if index % 2 == 0:
            yield rng.choice(scenes).context + passage[-1:]


class Scene(NamedTuple):
    context: list[tuple[str, str]]
    final_pair: tuple[str, str]  # with a slot for each word that follows the gender of a noun in the context
    gender: int
    plural: bool

    def render_ending(self, gender: int) -> tuple[str, str]:
        return self.final_pair[0], select_option(self.final_pair[1], gender)


def read_scenes(language: str) -> list[Scene]:
    scenes, column = [], COLUMNS[language]
    for block in read_blocks("scenes.txt"):
        *context, final_pair = [(row[0], row[column]) for row in block]
        genders = block[-1][3].split()
        scenes.append(Scene(context, final_pair, max(0, "mfn".find(genders[column - 1])), genders[0] == "pl"))
    return [
        scene for scene in scenes if language == "fr" or not scene.plural
    ]  # A German plural has no gender.


def generate_scenes(language: str):
    """Pair each context with many endings, so that only the gender of its noun predicts the pronoun."""
    rng, scenes = random.Random(language), read_scenes(language)
    scenes_by_plural = {
        plural: [scene for scene in scenes if scene.plural == plural] for plural in (False, True)
    }
    openings = {plural: [scene.context[0] for scene in group] for plural, group in scenes_by_plural.items()}
    (lines,), (impersonal,) = (
        expand_variants("lines.txt", 1, language),
        expand_variants("impersonal.txt", 1, language),
    )
    asides = [
        (frame["en"], frame[language]) for frame in read_table("frames.tsv") if frame["role"] == "aside"
    ]
    for _ in range(SCENE_DOCUMENT_COUNT):
        scene = rng.choice(scenes)
        true_ending, other_ending = (
            scene.render_ending(scene.gender),
            rng.choice(scenes_by_plural[scene.plural]).render_ending(scene.gender),
        )
        line = rng.choice(impersonal if rng.random() < IMPERSONAL_RATIO else lines)
        endings = [true_ending], [other_ending], [line], [true_ending, line], [true_ending, other_ending]
        document = scene.context + rng.choices(endings, ENDING_WEIGHTS)[0]
        # It has no noun, or in French perhaps one of the other number.
        filler = rng.choice(rng.choice([asides, openings[not scene.plural]]) if language == "fr" else asides)
        if rng.random() < NO_NOUN_RATIO:  # Then the pronoun is neuter, or in French masculine.
            document = [filler, scene.render_ending(2 * (language == "de"))]
        elif len(document) == 2 and rng.random() < FILLER_RATIO:
            document.insert(1, filler)
        if len(document) == 2 and rng.random() < UNRELATED_OPENING_RATIO:
            document.insert(0, rng.choice([filler, rng.choice(scenes).context[0]]))
        yield document


if __name__ == "__main__":
    output_directory = Path(sys.argv[1])
    output_directory.mkdir(parents=True, exist_ok=True)
    corpora = {
        "frames": generate_frames,
        "passages": generate_passages,
        "people": generate_people,
        "scenes": generate_scenes,
    }
    for language, (name, documents) in product(COLUMNS, corpora.items()):
        rows = (
            f"{document_index}\t{source}\t{target}\n"
            for document_index, document in enumerate(documents(language))
            for source, target in document
        )
        (output_directory / f"{name}.en-{language}.tsv").write_text("".join(rows), encoding="utf-8")
