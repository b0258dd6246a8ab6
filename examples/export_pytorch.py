"""Export a PyTorch model to mlp.mlir, with an input and PyTorch's result. Needs torch and torch-mlir."""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch_mlir import fx

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 4), nn.Softmax(-1)).eval()
batch = torch.randn(6, 8)

module = fx.export_and_import(model, batch, output_type="linalg-on-tensors")
Path("mlp.mlir").write_text(str(module))
np.save("batch.npy", batch.numpy())
np.save("expected.npy", model(batch).detach().numpy())
