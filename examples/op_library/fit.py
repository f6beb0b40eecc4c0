"""fit.py LIBRARY PREFIX: trains a network that uses the op `snake`, and saves it at PREFIX."""

import sys

import numpy as np

import lode
from lode import static

custom = lode.load_op_library(sys.argv[1])

lode.seed(1)
x = static.data("x", [-1, 1], "float32")
y = static.nn.fc(custom.snake(static.nn.fc(x, 32), alpha=2), 1)
loss = lode.mean(lode.square(y - lode.sin(3 * x)))
lode.optimizer.Adam(0.02).minimize(loss)

executor = static.Executor()
executor.run(static.default_startup_program())
points = np.linspace(-2, 2, 64, dtype=np.float32)[:, None]
for _ in range(500):
    (error,) = executor.run(feed={"x": points}, fetch_list=[loss])
print(f"{float(error):.5f}")
static.save_inference_model(sys.argv[2], [x], [y], executor)
