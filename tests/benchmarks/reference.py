"""t5-small in `transformers`, as its authors would run it."""

import torch
import transformers

from benchmarks.setting import MODEL, PROMPT, length_limit


class Transformers:
    def __init__(self):
        torch.set_num_threads(1)
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
        self._model = transformers.AutoModelForSeq2SeqLM.from_pretrained(MODEL).eval()

    def translate(self, sentence, beam):
        inputs = self._tokenizer(PROMPT + sentence, return_tensors="pt")
        limit = length_limit(inputs["input_ids"].shape[1])
        [output] = self._model.generate(**inputs, num_beams=beam, max_new_tokens=limit)
        return self._tokenizer.decode(output, skip_special_tokens=True)
