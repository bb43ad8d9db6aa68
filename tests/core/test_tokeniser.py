import pytest
from hypothesis import given
from hypothesis import strategies as st

from medlexis.core.tokeniser import Tokeniser


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Dolor TORÁCICO, 5 mg.", "dolor torácico , 5 mg ."),
        ("AÑO ANO ЙОД AN\u0303O", "año ano йод año"),
        ("лейкоциты 6×10⁹/л, 10\xa0мг", "лейкоциты 6 × 10⁹ / л , 10 мг"),
        ("Hb 9,8 (IL-6: 0.5), 1, 2", "hb 9,8 ( il-6 : 0.5 ) , 1 , 2"),
        ("пе\u0301чень - желудочно-кишечный", "пе\u0301чень - желудочно-кишечный"),
    ],
)
def test_words(text, tokens):
    assert Tokeniser()(text) == tokens.split()


def test_pretokenised_text_is_split_as_fasttext_splits_it():
    assert Tokeniser("cased", "pretokenised")("10\xa0мг\tIL-6, ") == ["10\xa0мг", "IL-6,"]


@given(
    st.text(st.sampled_from("aЯñ1.,-_ \t\n\xa0\u0301⁹İΣ")),
    st.sampled_from(["words", "spaces", "pretokenised"]),
)
def test_no_token_spans_a_space_and_nothing_else_is_lost(text, split):
    tokenise = Tokeniser("uncased", split)
    assert tokenise(text) == [token for chunk in text.split(" ") for token in tokenise(chunk)]
    assert "".join("".join(tokenise(text)).split()) == "".join(tokenise.normalise(text).split())
