"""Fits the pronoun ranker on OntoGUM's train split and passages.txt, and writes its weights.

python recipes/coreference/fit.py ONTOGUM [--folds 5]
"""

import json
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path

import numpy as np
from gold import GoldDocument, count_outcomes, format_scores, read_gold, read_passages

from cohesa.cohesion.pronouns import WEIGHTS_PATH, PronounResolver, build_instances

L2_PENALTY, STEP_COUNT, LEARNING_RATE = 3.0, 300, 0.5
PASSAGE_REPEATS = 2  # The passages supply the informal style that OntoGUM lacks.


def fit_weights(documents: list[GoldDocument]) -> dict[str, float]:
    """Maximise the marginal likelihood of the correct antecedents, with an L2 penalty, by Adagrad."""
    passages = read_passages(Path(__file__).with_name("passages.txt"))
    feature_indices: dict[str, int] = {}
    cells, groups, labels = [], [], []  # A row is one candidate, and a group is one pronoun's rows.
    for gold in [*documents, *passages * PASSAGE_REPEATS]:
        for pronoun, candidates, features in build_instances(gold.sentences):
            chains = gold.chains[pronoun.sentence, pronoun.words[0]]
            is_coreferent = [
                bool(chains & gold.chains[candidate.sentence, candidate.words[-1]])
                for candidate in candidates
            ]
            for row, row_features in enumerate(features, len(labels)):
                cells += [
                    (row, feature_indices.setdefault(name, len(feature_indices))) for name in row_features
                ]
            groups += [groups[-1] + 1 if groups else 0] * len(features)
            labels += [*is_coreferent, not any(is_coreferent)]
    (rows, columns), group, correct = np.array(cells).T, np.array(groups), np.array(labels)
    weights, squared_gradients = np.zeros(len(feature_indices)), np.full(len(feature_indices), 1e-8)
    for _ in range(STEP_COUNT):
        odds = np.exp(np.bincount(rows, weights[columns]))
        target_probabilities, probabilities = (
            mass / np.bincount(group, mass)[group] for mass in (odds * correct, odds)
        )
        gradient = np.bincount(columns, (target_probabilities - probabilities)[rows]) - L2_PENALTY * weights
        squared_gradients += gradient**2
        weights += LEARNING_RATE * gradient / np.sqrt(squared_gradients)
    return {name: round(float(weights[index]), 3) for name, index in sorted(feature_indices.items())}


def cross_validate(documents: list[GoldDocument], fold_count: int) -> None:
    held_out = [documents[fold::fold_count] for fold in range(fold_count)]
    weights = [
        fit_weights(
            [document for train_fold in held_out if train_fold is not test_fold for document in train_fold]
        )
        for test_fold in held_out
    ]
    for third_person in True, False:
        for confidence in 0.45, 0.5, 0.55, 0.6:
            counts = (
                count_outcomes(PronounResolver(fold_weights, confidence), test_fold, third_person)
                for fold_weights, test_fold in zip(weights, held_out)
            )
            print(f"{third_person=} {confidence=}:", format_scores(sum(counts, Counter())))


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("ontogum", type=Path)
    parser.add_argument("--folds", type=int, help="cross-validate on train and dev, and write nothing")
    options = parser.parse_args()
    train = read_gold(options.ontogum / "train")
    if options.folds:
        cross_validate(train + read_gold(options.ontogum / "dev"), options.folds)
    else:
        WEIGHTS_PATH.write_text(json.dumps(fit_weights(train), indent=0) + "\n")
