"""Tiny language models in the two forms that are published."""

import numpy as np
from onnx import helper

import glbackend as gl
from glbackend.onnx import load
from tests.onnx.building import model_of, normal

LAYERS, WIDTH = 2, 32


def _ports(heads, size, vocabulary, more, layers=LAYERS):
    names = [f"{layer}.{part}" for layer in range(layers) for part in ("key", "value")]
    past = ", ".join(f'float[b, {heads}, p, {size}] "past_key_values.{x}"' for x in names)
    present = ", ".join(f'float[b, {heads}, t, {size}] "present.{x}"' for x in names)
    inputs = f"int64[b, n] input_ids, int64[b, t] attention_mask, {more}{past}"
    return f"({inputs}) => (float[b, n, {vocabulary}] logits, {present})"


def _low_bit(name, rows, seed, scale=0.06):
    levels = np.random.default_rng(seed).integers(0, 256, (rows, WIDTH // 16, 8), np.uint8)
    return {name: levels, f"{name}_scales": scale * normal(rows, WIDTH // 16, seed=seed)}


def grouped_model(vocabulary=50, options="", layers=LAYERS):
    """Build a model as ONNX Runtime GenAI does. Two query heads of 16 features share one."""
    angles = np.float32(np.arange(600)[:, None] * 100.0 ** -(np.arange(8) / 8))
    weights = {"cos": np.cos(angles), "sin": np.sin(angles), "gain": 1 + normal(WIDTH) / 4}
    weights |= _low_bit("words", vocabulary, 0, 0.2) | _low_bit("head", vocabulary, 9, 0.2)
    weights["words"] = weights["words"].reshape(vocabulary, -1)
    product = f"com.microsoft.MatMulNBits <K = {WIDTH}, block_size = 16, N ="
    nodes = """
        one = Constant <value_ints = [1]> ()
        second = Constant <value_int = 1> ()
        counts = ReduceSum <keepdims = 0> (attention_mask, one)
        last = Sub(counts, one)
        last32 = Cast <to = 6> (last)
        sizes = Shape(attention_mask)
        total = Gather(sizes, second)
        total32 = Cast <to = 6> (total)
        x0 = com.microsoft.GatherBlockQuantized <block_size = 16> (words, input_ids, words_scales)
        h0 = SimplifiedLayerNormalization(x0, gain)"""
    for at in range(layers):
        weights |= _low_bit(f"in{at}", 64, 1 + at) | _low_bit(f"out{at}", WIDTH, 5 + at)
        nodes += f"""
        qkv{at} = {product} 64> (h{at}, in{at}, in{at}_scales)
        a{at}, "present.{at}.key", "present.{at}.value" = com.microsoft.GroupQueryAttention
            <num_heads = 2, kv_num_heads = 1, do_rotary = 1 {options}> (qkv{at}, "", "",
            "past_key_values.{at}.key", "past_key_values.{at}.value", last32, total32, cos, sin)
        o{at} = {product} {WIDTH}> (a{at}, out{at}, out{at}_scales)
        h{at + 1}, "", "", x{at + 1} = com.microsoft.SkipSimplifiedLayerNormalization
            <epsilon = 1e-5> (x{at}, o{at}, gain)"""
    nodes += f"\nlogits = {product} {vocabulary}> (h{layers}, head, head_scales)"
    model = model_of(f"{_ports(1, 'size', vocabulary, '', layers)} {{ {nodes} }}", **weights)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model


def growing_model(vocabulary=50, has_positions=True):
    """Build a model as Optimum does, which joins each past to the new keys. It has three heads."""
    weights = {"words": normal(vocabulary, 15), "places": normal(600, 15, seed=1)}
    weights["head"] = normal(15, vocabulary, seed=2)
    nodes = """
        zero = Constant <value_int = 0> ()
        one = Constant <value_int = 1> ()
        two = Constant <value_int = 2> ()
        across = Constant <value_ints = [1]> ()
        middle = Constant <value_ints = [1, 2]> ()
        by_head = Constant <value_ints = [0, 0, 3, 5]> ()
        joined = Constant <value_ints = [0, 0, 15]> ()
        open = Constant <value_float = 0.0> ()
        shut = Constant <value_float = -1e30> ()
        past_shape = Shape("past_key_values.0.key")
        mask_shape = Shape(attention_mask)
        start = Gather(past_shape, two)
        total = Gather(mask_shape, one)
        keys = Range(zero, total, one)
        queries = Range(start, total, one)
        column = Unsqueeze(queries, across)
        is_earlier = LessOrEqual(keys, column)
        is_real = Cast <to = 9> (attention_mask)
        is_seen = Unsqueeze(is_real, middle)
        is_open = And(is_earlier, is_seen)
        added = Where(is_open, open, shut)
        embedded = Gather(words, input_ids)"""
    nodes += f"""
        placed = Gather(places, {"position_ids" if has_positions else "queries"})
        x0 = Add(embedded, placed)"""
    for at in range(LAYERS):
        for seed, part in enumerate("qkv"):
            weights[f"w{part}{at}"] = normal(15, 15, seed=3 * at + seed + 3) / 6
            nodes += f"""
        flat_{part}{at} = MatMul(x{at}, w{part}{at})
        split_{part}{at} = Reshape(flat_{part}{at}, by_head)
        {part}{at} = Transpose <perm = [0, 2, 1, 3]> (split_{part}{at})"""
        nodes += f"""
        "present.{at}.key" = Concat <axis = 2> ("past_key_values.{at}.key", k{at})
        "present.{at}.value" = Concat <axis = 2> ("past_key_values.{at}.value", v{at})
        turned{at} = Transpose <perm = [0, 1, 3, 2]> ("present.{at}.key")
        scores{at} = MatMul(q{at}, turned{at})
        masked{at} = Add(scores{at}, added)
        shares{at} = Softmax(masked{at})
        mixed{at} = MatMul(shares{at}, "present.{at}.value")
        back{at} = Transpose <perm = [0, 2, 1, 3]> (mixed{at})
        o{at} = Reshape(back{at}, joined)
        x{at + 1} = Add(x{at}, o{at})"""
    nodes += f"\nlogits = MatMul(x{LAYERS}, head)"
    ports = _ports(3, 5, vocabulary, "int64[b, n] position_ids, " * has_positions)
    return model_of(f"{ports} {{ {nodes} }}", **weights)


def all_logits(proto, ids):
    """Run the graph as it is, on all the tokens and no past."""
    model = load(proto, device=gl.Backend("cpu"))
    feeds = {"input_ids": ids, "attention_mask": 1 + 0 * ids}
    feeds["position_ids"] = np.arange(ids.shape[1]) + 0 * ids
    for name, dtype, shape in model.inputs:
        if name.startswith("past"):
            feeds[name] = np.zeros((len(ids), shape[1], 0, 5 if shape[3] == 5 else 16), dtype)
    return model.run(["logits"], {x.name: feeds[x.name] for x in model.inputs})[0]
