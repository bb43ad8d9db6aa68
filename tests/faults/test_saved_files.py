"""Every reader gives the same result for a file however it was saved."""

import gzip

import pytest

from benchmarks.fuzzing.readers import READERS, TEXTS, binary_samples


def legacy(text):
    return ["cp1251", "koi8_r", "cp866"] if any("а" <= letter <= "я" for letter in text) else ["cp1252"]


def saved_forms(name, text):
    yield "bom", f"\ufeff{text}".encode()
    yield "crlf", text.replace("\n", "\r\n").encode()
    yield "cr", text.replace("\n", "\r").encode()
    yield "empty lines", f"\n\n{text}\n\n".encode()
    for encoding in ("utf-16", "utf-16-le", "utf-16-be", *legacy(text)):
        yield encoding, text.replace("\n", "\r\n").encode(encoding)
    if name.endswith(".csv"):
        table = text.replace(",", ";").replace("; ", ", ")
        yield "spreadsheet", f"Informe, 2024;;\n;;\n{table};;\n".encode("cp1252")
    if not name.endswith(".toml"):
        yield "gzip", gzip.compress(text.encode())


def read(reader, folder, name, data):
    folder.mkdir()
    (folder / name).write_bytes(data)
    return READERS[reader](folder / name)


@pytest.mark.parametrize(("reader", "name"), [key for key in TEXTS if key[0] != "text"])
def test_text_files(tmp_path, reader, name):
    text = TEXTS[reader, name]
    right = read(reader, tmp_path / "plain", name, text.encode())
    for form, data in saved_forms(name, text):
        assert read(reader, tmp_path / f"Мои файлы {form}", name.upper(), data) == right, form


def test_markdown_with_trailing_spaces(tmp_path):
    assert read("documents", tmp_path / "a", "a.md", b"--- \ntitle: x \n--- \nTos. \n") == ["Tos."]


def test_binary_files_under_other_names(tmp_path):
    for number, ((reader, name), data) in enumerate(binary_samples().items()):
        right = read(reader, tmp_path / str(number), name, data)
        assert read(reader, tmp_path / f"Папка {number}", f"Копия {name.upper()}", data) == right, name


def test_an_exclusion_list(cli, tmp_path):
    held_out, other = TEXTS["documents", "ru.txt"], "Пациентка выписана домой в удовлетворительном состоянии."
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.txt").write_text(held_out, encoding="utf-8")
    (tmp_path / "in/b.txt").write_text(other, encoding="utf-8")
    for form, data in saved_forms("a.txt", held_out):
        (listed := tmp_path / f"Тест {form}.TXT").write_bytes(data)
        options = "--lang", "ru", "--domain", "biomedical", "--exclude", listed
        cli("clean", tmp_path / "in", *options, "--out", tmp_path / form)
        assert cli("export", tmp_path / form, "--format", "text").out == f"{other}\n", form
