"""Scores a model on the validation pairs."""

import numpy as np
import torch
from torch import Tensor

from wordferry.report.evaluation import bleu_for
from wordferry_export.checkpoint import Checkpoint
from wordferry_export.train.data import Batch, Dataset
from wordferry_export.train.loss import Objective


class Validator:
    def __init__(self, checkpoint: Checkpoint, data: Dataset, references: list[str]) -> None:
        self._checkpoint = checkpoint
        self._data = data
        self._references = references
        self._tokenizer = checkpoint.target_vocabulary.tokenizer()
        [(self._language, asked)] = checkpoint.languages[0].targets.items()
        self._opening = 1 + len(asked.forced)

    @torch.no_grad()
    def __call__(self) -> tuple[float, float]:
        """The loss for each token, and the BLEU of greedy translations."""
        model = self._checkpoint.model.eval()
        translations, loss = [""] * len(self._references), 0.0
        for pairs in self._data.epoch([0]):
            batch = self._data.batch(pairs, model.output.weight.device)
            loss += float(Objective(model, 0.0)(batch)[1])
            for pair, tokens in zip(pairs, self._greedy(batch), strict=True):
                translations[pair] = self._tokenizer.decode(tokens)
        bleu = bleu_for(self._language).corpus_score(translations, [self._references])
        return loss / self._data.predicted(np.arange(len(translations))), bleu.score

    def _greedy(self, batch: Batch) -> list[list[int]]:
        model, end = self._checkpoint.model, self._checkpoint.decoding.end_token
        step = model.stepper(batch.source, batch.source_present)
        for tokens in batch.target[:, : self._opening].T:
            logits = step(tokens)
        written: list[Tensor] = [logits.argmax(-1)]
        longest = int(1.5 * batch.target.shape[1]) + 4
        longest = min(longest, model.config.max_positions - self._opening)
        while len(written) < longest and (going := written[-1] != end).any():
            written.append(torch.where(going, step(written[-1]).argmax(-1), end))
        return torch.stack(written, dim=1).tolist()
