"""Operations on whole Arrow columns, which keep millions of terms out of Python loops."""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from medlexis.core.tokeniser import nfc

Column: TypeAlias = pa.Array | pa.ChunkedArray
Mask = NDArray[np.bool_]
Numbers = NDArray[np.integer[Any]]

_PARTS = 8
_INVISIBLE = re.compile("[\0-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\ufeff\ufffe\uffff]")
# Text with single spaces and only these Latin and Cyrillic letters is tidy already.
_MAY_BE_UNTIDY = r"[^ -~\x{a1}-\x{ac}\x{ae}-\x{17f}\x{400}-\x{45f}]|^ | $|  "


def whole(column: Column) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def numpy(column: Column) -> Any:
    return column.to_numpy(zero_copy_only=False)


def encoded(column: Column) -> tuple[Numbers, pa.Array]:
    """A number for each row, and the distinct values that the numbers stand for."""
    array = whole(pc.dictionary_encode(column))
    return numpy(array.indices), array.dictionary


def text_numbers(column: Column, ignore_case: bool = False) -> Numbers:
    """Equal numbers for equal texts. Hashing a few lengths at a time takes far less memory than `encoded`."""
    parts, numbers, used = numpy(pc.utf8_length(column)) % _PARTS, np.zeros(len(column), np.int32), 0
    for part in range(_PARTS):
        texts = column.filter(rows := parts == part)
        found, distinct = encoded(pc.utf8_lower(texts) if ignore_case else texts)
        numbers[rows] = found + used
        used += len(distinct)
    return numbers


def ranked(column: Column) -> tuple[Numbers, pa.Array]:
    """As `encoded`, with the values in order."""
    numbers, values = encoded(column)
    order = numpy(pc.sort_indices(values))
    return np.argsort(order).astype(np.int32)[numbers], values.take(order)


def by_value(column: Column, function: Callable[[str], Any], kind: pa.DataType) -> pa.Array:
    """`function` of each row, called once for each distinct value."""
    numbers, values = encoded(column)
    return pa.array(map(function, values.to_pylist()), kind).take(numbers)


def among(column: Column, values: Column | Iterable[str]) -> Mask:
    known = values if isinstance(values, Column) else pa.array(list(values), pa.string())
    return numpy(pc.is_in(column, value_set=known))


def equal(column: Column, value: str) -> Mask:
    return among(column, [value])


def joined(*columns: Column | str, by: str = "\t") -> Column:
    texts = (column if isinstance(column, str) else column.cast(pa.string()) for column in columns)
    return pc.binary_join_element_wise(*texts, by)


def prefixes(ids: Column) -> Column:
    return pc.list_element(pc.split_pattern(ids, ":", max_splits=1), 0)


def pair(first: Numbers, second: Numbers) -> Numbers:
    """One number for two, in the order of the first and then the second."""
    return first.astype(np.int64) << 32 | second


def firsts(keys: Numbers) -> Mask:
    """Whether each row is the first with its key."""
    mask = np.zeros(len(keys), bool)
    mask[np.unique(keys, return_index=True)[1]] = True
    return mask


def ranges(starts: Numbers, ends: Numbers) -> tuple[Numbers, Numbers]:
    """For every position in each range: the number of the range, and the position."""
    sizes = ends - starts
    owner = np.repeat(np.arange(len(sizes)), sizes)
    return owner, np.arange(len(owner)) + (starts - np.cumsum(sizes) + sizes)[owner]


def matches(wanted: Numbers, keys: Numbers) -> tuple[Numbers, Numbers]:
    """A join: all positions in `wanted` and in `keys` that hold the same number, in the order of both."""
    order = np.argsort(keys, kind="stable")
    owner, at = ranges(*(np.searchsorted(keys[order], wanted, side) for side in ("left", "right")))
    return owner, order[at]


def lists(groups: Numbers, values: Column, count: int) -> pa.Array:
    """For each of `count` groups, its distinct values in order of appearance."""
    rows = np.flatnonzero(firsts(pair(groups, encoded(values)[0])))
    rows = rows[np.argsort(groups[rows], kind="stable")]
    offsets = np.searchsorted(groups[rows], np.arange(count + 1)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, whole(values.take(rows).cast(pa.string())))


def tidy_text(column: pa.Array) -> pa.Array:
    """NFC on one line, with single spaces and no invisible characters."""
    odd = pc.match_substring_regex(column, _MAY_BE_UNTIDY)
    texts = (_INVISIBLE.sub("", " ".join(text.split())) for text in column.filter(odd).to_pylist())
    mended = [nfc(" ".join(text.split())) for text in texts]
    return pc.replace_with_mask(column, odd, pa.array(mended, pa.string()))


def replaced(table: pa.Table, **columns: Any) -> pa.Table:
    """With these columns changed or added."""
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)
