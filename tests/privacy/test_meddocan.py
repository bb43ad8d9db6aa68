from benchmarks import privacy


def test_identifiers_are_masked_and_other_words_stay(real_data):
    masked, others = privacy.masking_scores("dev")
    assert masked >= 0.95
    assert others <= 0.005


def test_few_identifier_words_are_released(real_data, tmp_path):
    by_the_paper, remaining = privacy.released_identifiers(tmp_path)
    assert by_the_paper == 460
    assert remaining <= 40
