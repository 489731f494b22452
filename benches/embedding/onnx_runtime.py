"""Embeds lists of tokens under ONNX Runtime in several ways, and prints the quickest as JSON."""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy
import onnxruntime
from huggingface_hub import hf_hub_download

MODEL = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def embed(session, batch):
    longest = max(map(len, batch))
    ids = numpy.array([tokens + [0] * (longest - len(tokens)) for tokens in batch], dtype=numpy.int64)
    mask = (ids != 0).astype(numpy.int64)
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": numpy.zeros_like(ids)}
    sums = (session.run(None, inputs)[0] * mask[:, :, None].astype(numpy.float32)).sum(axis=1)
    return sums / numpy.linalg.norm(sums, axis=1, keepdims=True)


def measure(name, passages, rounds, batch_size=1, callers=1):
    options = onnxruntime.SessionOptions()
    if callers > 1:
        options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(MODEL, options, providers=["CPUExecutionProvider"])
    batches = [passages[start : start + batch_size] for start in range(0, len(passages), batch_size)]
    times = []
    with ThreadPoolExecutor(callers) as pool:
        for _ in range(rounds):
            start = time.perf_counter()
            vectors = list(pool.map(lambda batch: embed(session, batch), batches))
            times.append(time.perf_counter() - start)
    return {
        "name": f"ONNX Runtime {onnxruntime.__version__}, {name}",
        "seconds": min(times),
        "vectors": numpy.concatenate(vectors).tolist(),
    }


with open(sys.argv[1]) as file:
    work = json.load(file), int(sys.argv[2])
measurements = [
    measure("one at a time", *work),
    measure("batches of 16", *work, batch_size=16),
    measure("a passage a core", *work, callers=os.cpu_count()),
]
json.dump(min(measurements, key=lambda measurement: measurement["seconds"]), sys.stdout)
