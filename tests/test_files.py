from contextlib import closing

import pytest

from storymark import InvalidInput
from storymark_producers import files
from storymark_producers.files.reading import Reading
from storymark_producers.files.spool import Spool
from storymark_producers.importing import import_file

SCRIPT = "MIRA: Who is there?\nThe door creaks.\nOLD TOM: Me. It is 10:30.\nMIRA: Who is there?\n"
JSONL = '{"actor": "Mira", "text": "Hush.", "witnesses": ["Tom"]}\n{"text": "Rain."}\n'


@pytest.fixture
def write(tmp_path):
    def write(content, name="story.txt"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def read(path, **options):
    with closing(Spool()) as spool:
        for line in files.read(path, Reading(**options)):
            spool.add(line)
        return [event for event, _ in spool]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (
            SCRIPT,
            [
                ("MIRA", "Who is there?"),
                (None, "The door creaks."),
                ("OLD TOM", "Me. It is 10:30."),
                ("MIRA", "Who is there?"),
            ],
        ),
        ("미라： 안녕\n小明：你好", [("미라", "안녕"), ("小明", "你好")]),
        ("**Mira:** Hi.\n**Tom**: Ho.", [("Mira", "Hi."), ("Tom", "Ho.")]),
        (
            "MIRA (softly): Hi.\n[Exit Tom: fast.]",
            [("MIRA", "(softly) Hi."), (None, "[Exit Tom: fast.]")],
        ),
        ("MIRA: One\n  Two\nand three.", [("MIRA", "One Two and three.")]),
        ("MIRA:\nHello.\n\nDr. Who:Hi.", [("MIRA", "Hello."), ("Dr. Who", "Hi.")]),
        (
            "A: x\n\nAt 10:30 it rains.\nSee http://a.b",
            [("A", "x"), (None, "At 10:30 it rains."), (None, "See http://a.b")],
        ),
        ("It is night.\nMIRA: Hi.", [(None, "It is night."), ("MIRA", "Hi.")]),
        ("{{char}} waves.\nMIRA: Hi.", [(None, "{{char}} waves."), ("MIRA", "Hi.")]),
    ],
)
def test_a_script_gives_each_line_to_its_speaker(write, script, expected):
    assert [(event.actor, event.text) for event in read(write(script))] == expected


def test_a_clause_before_a_colon_is_no_speaker(write):
    lines = "[Night] Old man: Look.\nThe sign reads: keep out.\nShe says: no."
    assert [event.actor for event in read(write(lines))] == ["Old man", None, None]


def test_a_script_may_carry_story_time(write):
    assert read(write("[Day 3, 10:30] Mira: Hi."))[0].at == "Day 3, 10:30"


@pytest.mark.parametrize("clean", [SCRIPT, JSONL])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\n" + text.replace("\n", " \n\n"),
        str.rstrip,
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(write, clean, saved):
    assert read(write(saved(clean), "other")) == read(write(clean))


def test_a_title_above_a_script_is_no_event_and_is_reported(write, story):
    assert import_file(story.client, story.name, write("The Inn\n" + SCRIPT)).titles == ["The Inn"]
    assert read(write("The Inn\n=======\n\n" + SCRIPT, "titled.txt")) == read(write(SCRIPT))


def test_importing_twice_stores_once_and_a_grown_file_adds_its_end(story, write):
    assert import_file(story.client, story.name, write(SCRIPT)).added == 4
    assert import_file(story.client, story.name, write(SCRIPT, "copy.txt")).added == 0
    assert import_file(story.client, story.name, write(SCRIPT + "MIRA: Who is there?")).added == 1


def test_another_file_keeps_the_lines_that_it_shares_with_the_first(story, write):
    import_file(story.client, story.name, write(SCRIPT))
    assert import_file(story.client, story.name, write("TOM: Later.\n" + SCRIPT)).added == 5


def test_events_may_come_as_one_list(write):
    listed = "[\n" + JSONL.strip().replace("\n", ",\n") + "\n]"
    assert read(write(listed, "list.jsonl")) == read(write(JSONL))


def test_another_form_of_accents_or_spaces_makes_no_new_event(story, write):
    import_file(story.client, story.name, write("MIRA: A caf\u00e9."))
    assert import_file(story.client, story.name, write("MIRA: A\u00a0cafe\u0301.")).added == 0


def lines(word, count):
    return "".join(f"MIRA: {word} {n}.\n" for n in range(count))


@pytest.mark.parametrize("opening", [1, 12, 40])
def test_two_files_that_open_alike_share_no_events_and_each_can_grow(story, write, opening):
    one, two = (lines("Theme", opening) + lines(word, 3) + "TOM: Bye.\n" for word in "AB")
    for script in (one, two):
        assert import_file(story.client, story.name, write(script)).added == opening + 4
    for script in (one, two):
        assert import_file(story.client, story.name, write(script + "TOM: Wait!")).added == 1


@pytest.mark.parametrize("line", [1, 20, 29])
def test_a_corrected_line_is_added_and_doubles_no_other(story, write, line):
    script = lines("Line", 30)
    import_file(story.client, story.name, write(script))
    corrected = script.replace(f"Line {line}.", "Other.")
    assert import_file(story.client, story.name, write(corrected)).added == 1
    assert import_file(story.client, story.name, write(lines("Line", 10))).added == 0


def test_a_grown_file_brings_back_nothing_that_was_erased(story, write):
    import_file(story.client, story.name, write(SCRIPT))
    story.erase_actor("Mira")
    assert import_file(story.client, story.name, write(SCRIPT + "TOM: Gone.")).added == 1


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (JSONL * 600 + '{"text": ', "line 1201 is not valid JSON"),
        (JSONL + '{"text": ""}', "line 3: text: must not be empty"),
        (JSONL + '{"text": "a", "speaker": "b"}', "line 3: speaker: unknown field"),
        ('{"id": 1, "text": "a"}\n{"id": 1, "text": "b"}', "line 2: an earlier event has the id"),
        ('[{"text": "a"}, 1]', "item 2 of the list at line 1 must be one event"),
        ("Just some prose.", "no line reads `NAME: what is said`"),
        (SCRIPT.encode("utf-16"), "not UTF-8"),
        (SCRIPT.encode("utf-16-le"), "not UTF-8"),
        ("\n\n", "no events"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_a_bad_file_names_its_fault_and_stores_nothing(story, write, content, said):
    with pytest.raises(InvalidInput, match=said):
        import_file(story.client, story.name, write(content))
    assert story.recall("Mira").position == 0


def test_an_id_that_is_stored_with_other_content_is_edited(story, write):
    story.append([{"id": id, "text": "Old.", "witnesses": ["Mira"]} for id in "abcd"])
    story.retract("b")
    story.erase("c")
    file = write("\n".join(f'{{"id": "{id}", "text": "New."}}' for id in "abce"))
    done = import_file(story.client, story.name, file)
    assert (done.added, done.edited, done.duplicates) == (1, 1, 2)
    assert [(e.id, e.text, e.witnesses) for e in story.events()] == [
        ("a", "New.", None),
        ("d", "Old.", ["Mira"]),
        ("e", "New.", None),
    ]


def test_importing_a_script_again_undoes_no_revision(story, write):
    file = write("MIRA: One.\nTOM: Two.\nMIRA: Three.")
    import_file(story.client, story.name, file)
    one, two, three = (event.id for event in story.events())
    story.edit(one, text="First.")
    story.retract(two)
    story.erase(three)
    assert import_file(story.client, story.name, file).duplicates == 3
    assert [event.text for event in story.events()] == ["First."]
