"""The types and operations of `lanes`, as Numba types and LLVM instructions."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from . import lanes as names
from .lanes import WIDTH

Builder, Value = ir.IRBuilder, ir.Value
Emit = Callable[..., Value | None]  # takes a builder and the arguments, with numbers made lanes

_DOUBLE, _INT32, _INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
_DOUBLES, _BITS = ir.VectorType(_DOUBLE, WIDTH), ir.VectorType(ir.IntType(1), WIDTH)
_SINGLES, _SIXTEEN = (ir.VectorType(ir.FloatType(), count) for count in (WIDTH, 2 * WIDTH))


class Lanes(types.Type):
    pass


class Wide(types.Type):
    pass


class Mask(types.Type):
    pass


class Pointer(types.CPointer):
    pass


class Singles(Pointer):
    pass


_LANES, _WIDE, _MASK = Lanes("Lanes"), Wide("Wide"), Mask("Mask")
_REAL = (Lanes, types.Float)
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))
register_model(Wide)(lambda manager, kind: models.PrimitiveModel(manager, kind, _SIXTEEN))
register_model(Mask)(lambda manager, kind: models.PrimitiveModel(manager, kind, _BITS))
register_model(Pointer)(models.PointerModel)
register_model(Singles)(models.PointerModel)


def _filled(builder: Builder, value: Value) -> Value:
    single = builder.insert_element(ir.VectorType(value.type, WIDTH)(None), value, _INT32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INT32, WIDTH)(None))


def _call(builder: Builder, name: str, result: Any, *arguments: Any, **options: Any) -> Value:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, arguments, **options)


def _define(
    function: Callable[..., Any], result: Any, emit: Emit, *signatures: tuple[type, ...]
) -> None:
    """Have calls of ``function`` with any of these classes of arguments compile to ``emit``."""

    def typer(*kinds: Any) -> Any:
        if any(len(s) == len(kinds) and all(map(isinstance, kinds, s)) for s in signatures):
            return result if isinstance(result, types.Type) else result(kinds[0])
        return None

    def lower(context: Any, builder: Builder, signature: Any, values: Any) -> Value:
        given = list(values)
        for place, kind in enumerate(signature.args):
            if isinstance(kind, types.Integer):
                given[place] = context.cast(builder, given[place], kind, types.int64)
            elif isinstance(kind, types.Float):
                number = context.cast(builder, given[place], kind, types.float64)
                given[place] = _filled(builder, number)
            elif isinstance(kind, types.Array):
                given[place] = context.make_array(kind)(context, builder, given[place]).data
        emitted = emit(builder, *given)
        return context.get_dummy_value() if result is types.none else emitted

    # Numba binds a call to its typer's parameters, so each count of arguments needs its own.
    fixed = lambda a: typer(a), lambda a, b: typer(a, b), lambda a, b, c: typer(a, b, c)
    for count in {len(signature) for signature in signatures}:
        type_callable(function)(lambda context, count=count: fixed[count - 1])
    for signature in signatures:
        lower_builtin(function, *signature)(lower)


def _operation(result: Any, *signatures: tuple[type, ...]) -> Callable[[Emit], Any]:
    """Have kernels compile calls of an emitter's namesake in `lanes` to what it emits."""

    def register(emit: Emit) -> Emit:
        _define(getattr(names, emit.__name__), result, emit, *signatures)
        return emit

    return register


def _pointer_into(array: types.Array) -> Any:
    kind = Singles if array.dtype == types.float32 else Pointer
    return kind(array.dtype) if array.layout == "C" else None


@_operation(_pointer_into, (types.Array,))
def pointer(builder: Builder, start: Value) -> Value:
    return start


@_operation(types.none, (types.Array,), (types.BaseTuple,))
def keep(builder: Builder, start: Value) -> None:
    pass


@_operation(lambda kind: kind, (Pointer,))
def aligned(builder: Builder, start: Value) -> Value:
    address = builder.add(builder.ptrtoint(start, _INT64), _INT64(8 * WIDTH - 1))
    return builder.inttoptr(builder.and_(address, _INT64(-8 * WIDTH)), start.type)


@_operation(_LANES, (types.Float,))
def splat(builder: Builder, lanes: Value) -> Value:
    return lanes


@_operation(_MASK, (types.Integer,))
def first(builder: Builder, count: Value) -> Value:
    return builder.icmp_signed(
        "<", ir.VectorType(_INT64, WIDTH)(list(range(WIDTH))), _filled(builder, count)
    )


@_operation(_LANES, (Pointer,), (Pointer, types.Integer))
def load(builder: Builder, start: Value, count: Value | None = None) -> Value:
    start = builder.bitcast(start, _DOUBLES.as_pointer())
    if count is None:
        return builder.load(start, align=8)
    masked = start, _INT32(8), first(builder, count), _DOUBLES(None)
    return _call(builder, f"masked.load.v{WIDTH}f64.p0", _DOUBLES, *masked)


@_operation(types.none, (Pointer, Lanes), (Pointer, types.Float))
def store(builder: Builder, start: Value, lanes: Value) -> None:
    builder.store(lanes, builder.bitcast(start, _DOUBLES.as_pointer()), align=8)


@_operation(_LANES, (Singles,))
def load_singles(builder: Builder, start: Value) -> Value:
    singles = builder.load(builder.bitcast(start, _SINGLES.as_pointer()), align=4)
    return builder.fpext(singles, _DOUBLES)


@_operation(types.none, (Singles, Lanes))
def store_singles(builder: Builder, start: Value, lanes: Value) -> None:
    start = builder.bitcast(start, _SINGLES.as_pointer())
    builder.store(builder.fptrunc(lanes, _SINGLES), start, align=4)


@_operation(_WIDE, (Singles,))
def load_wide(builder: Builder, start: Value) -> Value:
    return builder.load(builder.bitcast(start, _SIXTEEN.as_pointer()), align=4)


@_operation(types.none, (Singles, Wide))
def store_wide(builder: Builder, start: Value, wide: Value) -> None:
    builder.store(wide, builder.bitcast(start, _SIXTEEN.as_pointer()), align=4)


@_operation(_WIDE, (types.Float,))
def splat_wide(builder: Builder, lanes: Value) -> Value:
    singles = builder.fptrunc(lanes, _SINGLES)
    return builder.shuffle_vector(singles, singles, ir.VectorType(_INT32, 2 * WIDTH)(None))


@_operation(_WIDE, (Wide, Wide, Wide))
def plus_product(builder: Builder, sums: Value, a: Value, b: Value) -> Value:
    return _call(builder, f"fmuladd.v{2 * WIDTH}f32", _SIXTEEN, a, b, sums)


@_operation(_LANES, (Wide,))
def folded(builder: Builder, wide: Value) -> Value:
    halves = (ir.VectorType(_INT32, WIDTH)([*range(i, i + WIDTH)]) for i in (0, WIDTH))
    sums = builder.fadd(*(builder.shuffle_vector(wide, wide, half) for half in halves))
    return builder.fpext(sums, _DOUBLES)


@_operation(_LANES, (Lanes, Lanes))
def evens(builder: Builder, a: Value, b: Value) -> Value:
    return builder.shuffle_vector(a, b, ir.VectorType(_INT32, WIDTH)([*range(0, 2 * WIDTH, 2)]))


@_operation(_LANES, (Lanes, Lanes))
def odds(builder: Builder, a: Value, b: Value) -> Value:
    return builder.shuffle_vector(a, b, ir.VectorType(_INT32, WIDTH)([*range(1, 2 * WIDTH, 2)]))


@_operation(_LANES, (Lanes,))
def roots(builder: Builder, lanes: Value) -> Value:
    return _call(builder, f"sqrt.v{WIDTH}f64", _DOUBLES, lanes)


@_operation(types.float64, (Lanes,))
def total(builder: Builder, lanes: Value) -> Value:
    name = f"vector.reduce.fadd.v{WIDTH}f64"
    return _call(builder, name, _DOUBLE, _DOUBLE(-0.0), lanes, fastmath=("reassoc",))


@_operation(types.float64, (Lanes,))
def greatest(builder: Builder, lanes: Value) -> Value:
    return _call(builder, f"vector.reduce.fmax.v{WIDTH}f64", _DOUBLE, lanes, fastmath=("nnan",))


@_operation(_LANES, *((Mask, a, b) for a in _REAL for b in _REAL))
def where(builder: Builder, mask: Value, chosen: Value, other: Value) -> Value:
    return builder.select(mask, chosen, other)


@_operation(_LANES, *((Lanes, b) for b in _REAL))
def larger(builder: Builder, a: Value, b: Value) -> Value:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_operation(types.int64, (Mask,))
def bits(builder: Builder, mask: Value) -> Value:
    return builder.zext(builder.bitcast(mask, ir.IntType(WIDTH)), _INT64)


@_operation(types.int64, (Mask,))
def tally(builder: Builder, mask: Value) -> Value:
    return builder.ctpop(builder.zext(builder.bitcast(mask, ir.IntType(WIDTH)), _INT64))


@_operation(types.int64, (types.Integer,))
def padded(builder: Builder, count: Value) -> Value:
    return builder.and_(builder.add(count, _INT64(WIDTH - 1)), _INT64(-WIDTH))


@_operation(types.int64, (types.Integer,))
def lowest(builder: Builder, word: Value) -> Value:
    return builder.cttz(word, cgutils.false_bit)


@_operation(types.int64, (Pointer, Pointer, types.Integer))
def short_dot(builder: Builder, a: Value, b: Value, count: Value) -> Value:
    shorts, wide = ir.VectorType(ir.IntType(16), 2 * WIDTH), ir.VectorType(_INT32, 2 * WIDTH)
    sums = ir.VectorType(_INT32, WIDTH)
    running = cgutils.alloca_once_value(builder, sums(None))
    with cgutils.for_range_slice(builder, _INT64(0), count, _INT64(2 * WIDTH)) as (i, _):
        starts = (builder.bitcast(builder.gep(p, [i]), shorts.as_pointer()) for p in (a, b))
        products = builder.mul(*(builder.sext(builder.load(p, align=2), wide) for p in starts))
        even, odd = (
            builder.shuffle_vector(products, products, sums(list(range(start, 2 * WIDTH, 2))))
            for start in (0, 1)
        )
        builder.store(builder.add(builder.load(running), builder.add(even, odd)), running)
    whole = _call(builder, f"vector.reduce.add.v{WIDTH}i32", _INT32, builder.load(running))
    return builder.sext(whole, _INT64)


def _define_operators() -> None:
    pairs, contract = ((Lanes, Lanes), (Lanes, types.Float), (types.Float, Lanes)), ("contract",)
    for name, opcode in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
        for function in getattr(operator, name), getattr(operator, f"i{name}"):
            _define(
                function,
                _LANES,
                lambda b, x, y, op=opcode: getattr(b, op)(x, y, "", contract),
                *pairs,
            )
    for name, sign in {"lt": "<", "le": "<=", "eq": "==", "gt": ">", "ge": ">="}.items():
        _define(
            getattr(operator, name), _MASK, lambda b, x, y, s=sign: b.fcmp_ordered(s, x, y), *pairs
        )
    _define(operator.neg, _LANES, lambda b, x: b.fneg(x), (Lanes,))
    _define(abs, _LANES, lambda b, x: _call(b, f"fabs.v{WIDTH}f64", _DOUBLES, x), (Lanes,))
    _define(operator.and_, _MASK, lambda b, x, y: b.and_(x, y), (Mask, Mask))
    _define(operator.or_, _MASK, lambda b, x, y: b.or_(x, y), (Mask, Mask))
    _define(operator.invert, _MASK, lambda b, x: b.not_(x), (Mask,))
    _define(
        operator.add, lambda kind: kind, lambda b, p, i: b.gep(p, [i]), (Pointer, types.Integer)
    )


_define_operators()
