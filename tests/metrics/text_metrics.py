"""BLEU and WER through make_metric, as the manual has them."""

import jiwer
import numpy as np
from sacrebleu import BLEU

from skeval import make_metric


def bleu_counts(references: list[str], outputs: list[str]) -> list[list[int]]:
    scorer = BLEU(effective_order=True)
    scores = (
        scorer.sentence_score(out, [ref]) for ref, out in zip(references, outputs, strict=True)
    )
    return [[each.sys_len, each.ref_len, *each.counts, *each.totals] for each in scores]


def bleu_of_totals(length: np.ndarray, wanted: np.ndarray, *grams: np.ndarray) -> np.ndarray:
    precisions = np.divide(grams[:4], grams[4:])
    return 100 * np.exp(np.log(precisions).mean(axis=0) + np.minimum(0, 1 - wanted / length))


def edits_and_words(references: list[str], outputs: list[str]) -> list[tuple[int, int]]:
    found = map(jiwer.process_words, references, outputs)
    return [(e.substitutions + e.deletions + e.insertions, len(e.references[0])) for e in found]


bleu = make_metric(bleu_counts, bleu_of_totals, greater_is_better=True, name="bleu")
wer = make_metric(
    edits_and_words, lambda edits, words: edits / words, greater_is_better=False, name="wer"
)
