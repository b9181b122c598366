seed: 0
epochs: 12
optimizer:
  _target_: torch.optim.SGD
  lr: 1.0
