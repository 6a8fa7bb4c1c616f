"""A plain Hugging Face Trainer script, which knows nothing of coll. It saves its weights."""

import sys

import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments
from transformers import set_seed

set_seed(0)
model = BertForSequenceClassification(BertConfig(
    vocab_size=1000, hidden_size=96, num_hidden_layers=2, num_attention_heads=2,
    intermediate_size=128))
start = torch.nn.utils.parameters_to_vector(model.parameters()).detach().clone()
data = [{"input_ids": words, "labels": words[0] % 2} for words in torch.randint(1000, (96, 12))]
trainer = Trainer(model, TrainingArguments(
    sys.argv[1], use_cpu=True, ddp_backend="gloo", per_device_train_batch_size=4,
    num_train_epochs=1, optim="sgd", learning_rate=0.05, save_strategy="no", disable_tqdm=True,
    report_to=[]), train_dataset=data, eval_dataset=data)
trainer.train()
trainer.evaluate()
if trainer.is_world_process_zero():
    end = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    torch.save(end - start, f"{sys.argv[1]}/change.pt")
