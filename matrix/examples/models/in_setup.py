"""Two models that are loaded in `setup`, as in many asv suites. That takes much longer than a call."""

import torch
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

ENCODER, WRITER = "sentence-transformers/all-MiniLM-L6-v2", "distilbert/distilgpt2"
REVIEWS = [" ".join([f"Parcel {n} came two days late, with a torn lid."] * (1 + n % 3)) for n in range(8)]


class Encoder:
    def setup(self):
        self.tokenizer = AutoTokenizer.from_pretrained(ENCODER)
        self.model = AutoModel.from_pretrained(ENCODER).eval()

    def time_tokenize(self):
        return self.tokenizer(REVIEWS, padding=True)

    def time_embed(self):
        batch = self.tokenizer(REVIEWS, padding=True, return_tensors="pt")
        with torch.inference_mode():
            return self.model(**batch).last_hidden_state


class Writer:
    def setup(self):
        self.tokenizer = AutoTokenizer.from_pretrained(WRITER)
        self.model = AutoModelForCausalLM.from_pretrained(WRITER).eval()

    def time_generate(self):
        prompt, end = self.tokenizer("The new release", return_tensors="pt"), self.tokenizer.eos_token_id
        return self.model.generate(**prompt, max_new_tokens=8, do_sample=False, pad_token_id=end)
