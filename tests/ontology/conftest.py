"""All terminologies in these tests are invented, and model-written."""

from itertools import count

import pytest

from medlexis.ontology.store import TermTable


@pytest.fixture
def write(tmp_path):
    def file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return file


class Built(TermTable):
    def rows(self, *columns, of="terms"):
        return list(zip(*self.read(of, columns).to_pydict().values(), strict=True))

    def left_out(self, source=0):
        return self.manifest["sources"][source]["left_out"]

    def review(self, name):
        lines = (self.folder / "review" / f"{name}.tsv").read_text(encoding="utf-8").splitlines()
        return [line.split("\t") for line in lines[1:]]


@pytest.fixture
def build(cli, tmp_path):
    """Runs `medlexis terms` into a new folder."""
    numbers = count()

    def table(*arguments):
        out = tmp_path / f"table{next(numbers)}"
        cli("terms", *arguments, "--out", out)
        return Built(out)

    return table


@pytest.fixture
def refused(cli, tmp_path):
    """The message of a build that must fail, in one line, and leave nothing."""

    def message(*arguments, status=1):
        error = cli("terms", *arguments, "--out", tmp_path / "refused", status=status).err
        assert error.count("\n") == 1
        assert not (tmp_path / "refused").exists()
        return error

    return message


@pytest.fixture
def obo(write):
    return write(
        "demo.obo",
        r"""format-version: 1.2
data-version: demo/releases/2024-05-01
default-namespace: sign
property_value: terms:license https://creativecommons.org/licenses/by/4.0/

[Term]
id: HP:1
name: All

[Term]
id: HP:2
name: Fever ! a comment
alt_id: HP:20
def: "A \"high\" temperature." [PMID:1]
synonym: "Pyrexia" EXACT []
synonym: "Feeling unwell" BROAD layperson []
xref: UMLS_CUI:C0000002 {source="x"}
is_a: HP:1 ! All

[Term]
id: HP:3
name: Chronic obstructive pulmonary disease
synonym: "EPOC" EXACT ABBREVIATION []
is_a: HP:1

[Term]
id: HP:4
name: obsolete Ague
is_obsolete: true
replaced_by: HP:2

[Typedef]
id: part_of
name: part of
""",
    )


@pytest.fixture
def babelon(write):
    return write(
        "demo.babelon.tsv",
        "source_language\ttranslation_language\tsubject_id\tsource_value\tpredicate_id\ttranslation_value"
        "\ttranslation_status\ttranslator_expertise\n"
        "en\tes\tHP:2\tFEVER\trdfs:label\tFiebre\tOFFICIAL\t\n"
        "en\tes\tHP:2\tPyrexia\toboInOwl:hasExactSynonym\tPirexia\tOFFICIAL\t\n"
        "en\tes\tHP:3\tSmoker's lung\trdfs:label\tPulmón de fumador\tOFFICIAL\t\n"
        "en\tes\tHP:1\tAll\trdfs:label\tTodo\tUNDER_REVIEW\t\n"
        "en\tru\tHP:1\tAll\trdfs:label\tВсё\tCANDIDATE\tALGORITHM\n"
        "en\tes\tHP:4\tAgue\trdfs:label\tCalentura\tOFFICIAL\t\n"
        "en\tes\tHP:9\tHiccup\trdfs:label\tHipo\tOFFICIAL\t\n",
    )


@pytest.fixture
def mrconso(write):
    def row(cui, lang, text, preferred=False, suppress="N", source="MSH|ET|D1", level=0):
        status = "P" if preferred else "S"
        return f"{cui}|{lang}|{status}|L1|PF|S1|Y|A1||||{source}|{text}|{level}|{suppress}||\n"

    write("META/MRSTY.RRF", "C0000001|T184|A2.2.2|Sign or Symptom|AT1||\n")
    write("META/MRREL.RRF", "not read\n")
    rows = [
        row("C0000001", "SPA", "jaqueca vieja", suppress="O"),
        row("C0000001", "SPA", "a||b"),
        row("C0000001", "SPA", "cefalea", preferred=True, source="MDRSPA|PT|100", level=3),
        row("C0000001", "FRE", "céphalée", preferred=True),
        row("C0000002", "ENG", "Fever", preferred=True, source="HPO|PT|HP:2"),
        row("C0000002", "RUS", "Лихорадка", preferred=True),
        row("C0000003", "ENG", "Withdrawn", suppress="Y"),
    ]
    return write("META/MRCONSO.RRF", "".join(rows))


@pytest.fixture
def meddra(write, tmp_path):
    editions = {
        "English": ("cp1252", "Headache", '"Sore" head', "Head ague", "Nerves", "Vessels"),
        "Spanish": ("cp1252", "Cefalea", "Dolor encefálico", "Jaqueca añeja", "Nervios", "Vasos"),
        "Russian": ("utf-8", "Головная боль", "Боль в голове", "Головобол", "Нервы", "Сосуды"),
    }
    for language, (encoding, pt, llt, old, soc, other) in editions.items():
        files = {
            "llt": [f"101${pt}$101$$$$$$$Y$$", f"102${llt}$101$$$$$$$Y$$", f"103${old}$101$$$$$$$N$$"],
            "pt": [f"101${pt}$$901$$$$$$$$"],
            "mdhier": [f"101$7$8$902${pt}$h$g${other}$V$$901$N$", f"101$5$6$901${pt}$h$g${soc}$N$$901$Y$"],
            "hlt": ["5$h$$$$$$$$"],
            "meddra_release": [f"28.1${language}$$$$"],
        }
        for name, lines in files.items():
            write(f"meddra/{language[0]}/MedAscii/{name}.asc", "\r\n".join(lines).encode(encoding))
    return tmp_path / "meddra"
