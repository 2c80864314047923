"""Two models that are loaded when the file is imported."""

import torch
import transformers

ENCODER, WRITER = "sentence-transformers/all-MiniLM-L6-v2", "distilbert/distilgpt2"
REVIEWS = [" ".join([f"Parcel {n} came two days late, with a torn lid."] * (1 + n % 3)) for n in range(8)]

tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)
encoder = transformers.AutoModel.from_pretrained(ENCODER).eval()
writer = transformers.AutoModelForCausalLM.from_pretrained(WRITER).eval()
prompt = transformers.AutoTokenizer.from_pretrained(WRITER)("The new release", return_tensors="pt")


def time_tokenize():
    return tokenizer(REVIEWS, padding=True)


def time_embed():
    batch = tokenizer(REVIEWS, padding=True, return_tensors="pt")
    with torch.inference_mode():
        return encoder(**batch).last_hidden_state


def time_generate():
    return writer.generate(**prompt, max_new_tokens=4, do_sample=False, pad_token_id=writer.config.eos_token_id)
