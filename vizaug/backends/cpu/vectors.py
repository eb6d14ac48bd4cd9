"""Two operations that are written in LLVM's own instructions, since no Python is compiled to them."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy import uint64

from vizaug.backends.cpu.image import Array
from vizaug.backends.cpu.jit import helper

LANES = 16


@helper
def sum_four_taps(line: Array, start: uint64, step: int, weights: Array, first: uint64) -> uint64:
    """Weighs four neighbouring pixels and adds them up, in fixed point. Returns four channels as one word.

    The pixels lie 3 or 4 apart in `line[start:][:LANES]`, and `weights[first:][:LANES]` is laid out alike.
    """
    line[start + uint64(LANES - 1)], weights[first + uint64(LANES - 1)]  # for Numba's bounds checks
    addresses = line.ctypes.data + uint64(2) * start, weights.ctypes.data + uint64(2) * first
    return _sum_rgb(*addresses) if step == 3 else _sum_rgba(*addresses)  # type: ignore[no-any-return]


def _for_step(step: int) -> Any:
    narrow, wide = ir.VectorType(ir.IntType(16), LANES), ir.VectorType(ir.IntType(32), LANES)

    def generate(context: object, builder: Any, signature: object, addresses: list[Any]) -> Any:
        def load(address: Any) -> Any:
            return builder.zext(builder.load(builder.inttoptr(address, narrow.as_pointer()), align=2), wide)

        def lanes(vector: Any, start: int, count: int) -> Any:
            indices = ir.Constant(ir.VectorType(ir.IntType(32), count), list(range(start, start + count)))
            return builder.shuffle_vector(vector, vector, indices)

        products = builder.mul(*map(load, addresses))
        terms = builder.trunc(builder.lshr(products, ir.Constant(wide, [16] * LANES)), narrow)
        pairs = builder.add(lanes(terms, 0, 8), lanes(terms, 2 * step, 8))
        return builder.bitcast(builder.add(lanes(pairs, 0, 4), lanes(pairs, step, 4)), ir.IntType(64))

    return intrinsic(lambda context, line, weights: (types.uint64(types.uint64, types.uint64), generate))


_sum_rgb, _sum_rgba = _for_step(3), _for_step(4)


def _prefetch(context: object, address: object) -> Any:
    """Starts loading an address into the cache. It is only a hint, and harmless for any address."""

    def generate(context: object, builder: Any, signature: object, arguments: list[Any]) -> None:
        pointer, number = builder.inttoptr(arguments[0], ir.IntType(8).as_pointer()), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, number, number, number])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind)
        builder.call(hint, [pointer, number(0), number(2), number(1)])  # to read data, from the second level

    return types.void(types.int64), generate


prefetch: Any = intrinsic(_prefetch)
