"""The lines of a PDF's pages, as PDFium finds them."""

import ctypes
import re
from collections.abc import Iterator, Sequence
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from medlexis.corpora.readers.isolation import isolated
from medlexis.corpora.readers.markup import raised

# PDFium joins a hyphenated line to the next, with U+FFFE for the hyphen.
_LINE = re.compile(r"[^\s\ufffe](?:[^\r\n\ufffe]*[^\s\ufffe])?\ufffe?")
_FIGURE = re.compile(r"[-−–+]?\d|(?<=\d)[+−-]")


class _Page:
    def __init__(self, page: Any) -> None:
        self._page = page.get_textpage()
        # One character here for each of PDFium's, so that positions agree.
        self._text = re.sub(
            "[\U00010000-\U0010ffff]", "\ufffd\ufffd", self._page.get_text_range(errors="replace")
        )

    def _place(self, at: int) -> tuple[float, float, float, float]:
        """A character's left and right edges, baseline and font size."""
        index = raw.FPDFText_GetCharIndexFromTextIndex(self._page.raw, at)
        box, matrix = raw.FS_RECTF(), raw.FS_MATRIX()
        x, y = ctypes.c_double(), ctypes.c_double()
        raw.FPDFText_GetLooseCharBox(self._page.raw, index, box)
        raw.FPDFText_GetCharOrigin(self._page.raw, index, x, y)
        raw.FPDFText_GetMatrix(self._page.raw, index, matrix)
        size = raw.FPDFText_GetFontSize(self._page.raw, index) * abs(complex(matrix.c, matrix.d))
        return box.left, box.right, y.value, size

    def lines(self) -> list[list[Any]]:
        """Each as its text, left and right edges, baseline and font size."""
        lines: list[list[Any]] = []
        for line in _LINE.finditer(self._text):
            start, end = line.span()
            places = [self._place(at) for at in (start, (start + end) // 2, end - 1) if self._text[at] != " "]
            _, _, y, size = sorted(places, key=lambda place: place[3])[len(places) // 2]
            left, right = places[0][0], places[-1][1]
            # PDFium breaks a line at a superscript.
            last = lines[-1] if lines else None
            if last and abs(y - last[3]) < 0.6 * last[4] and -1 < left - last[2] < last[4]:
                gap = " " if left - last[2] > 0.15 * last[4] else ""
                last[0] += gap + self._with_superscripts(start, end, last[3], last[4])
                last[2] = right
            else:
                lines.append([self._with_superscripts(start, end, y, size), left, right, y, size])
        return lines

    def _with_superscripts(self, start: int, end: int, y: float, size: float) -> str:
        def lift(figure: re.Match[str]) -> str:
            _, _, figure_y, figure_size = self._place(start + figure.end() - 1)
            is_raised = 0.15 * size < figure_y - y < 0.7 * size and figure_size < 0.9 * size
            return raised(f"1{figure[0]}")[1:] if is_raised else figure[0]

        return _FIGURE.sub(lift, self._text[start:end])


@isolated
def pdf_pages(data: bytes, languages: Sequence[str]) -> Iterator[tuple[list[list[Any]], bool]]:
    """Each page's lines, and whether it is a picture with little text."""
    try:
        with pdfium.PdfDocument(data) as document:
            for page in document:
                lines = _Page(page).lines()
                yield lines, len(lines) < 5 and any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
                page.close()
    except pdfium.PdfiumError as error:
        from medlexis.corpora.records import ReadError  # Slow to load, and seldom needed in this process.

        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise ReadError("locked", "it needs a password: save a copy without one") from None
        raise ReadError("damaged", "it is damaged, or not a PDF: copy it again") from None
