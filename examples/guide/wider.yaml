metric: val_loss
param_list:
- {name: lr, type: float, init_value: 0.01, min: 0.001, max: 1, scale: log}
- {name: batch_size, type: choice, init_value: 16, values: [8, 16, 32]}
