from tests.support import filler, proposing, script

WHERE = "Where does Mira live?"


def asked(model, question):
    return [call for call in model.calls if question in call.questions]


def answering(answer, lines=()):
    return lambda call: {
        "answers": [{"answer": answer, "lines": list(lines)}] * len(call.questions)
    }


def test_a_state_is_updated_and_its_old_value_shows_only_as_past(story, model):
    story.declare("Tom", WHERE)
    model.script = script(Answers=answering("Oakford"))
    story.say("Mira lives in Oakford.", at="Day 1")
    story.settled("Tom")
    model.script = script(Answers=answering("Saltmere"))
    moved = story.say("Mira moves to Saltmere.", at="Day 90")
    bookmark = story.bookmark("Tom", WHERE)
    assert (bookmark.answer, bookmark.memo) == ("Saltmere", ["Oakford"])
    assert (bookmark.cites, bookmark.at) == ([moved], "Day 90")
    assert f"How things stand:\n- {WHERE} Saltmere (Earlier: Oakford)" in story.recall("Tom").prompt


def test_a_state_can_be_reset(story, model):
    story.declare("Tom", WHERE)
    model.script = script(Answers=answering("Oakford"))
    story.say("Mira lives in Oakford.")
    story.settled("Tom")
    model.script = script(Answers=answering("Unknown."))
    story.say("Mira leaves for good, and tells nobody where she will live.")
    assert story.bookmark("Tom", WHERE).answer is None


def test_an_answer_that_comes_from_no_line_is_not_stored(story, model):
    story.declare("Tom", WHERE)
    story.say("Rain falls.")
    for invented in ("Atlantis", "In the boathouse."):
        model.script = script(Answers=answering(invented, [999]))
        story.say("It is hard to live in all this rain." if "boat" in invented else "More rain.")
        assert story.bookmark("Tom", WHERE).answer is None


def test_a_proposed_question_is_answered_then_reused(story, model):
    question = "Where is the amulet?"
    model.script = script(Proposal=proposing(question))
    story.say("The amulet is in the well.")
    first = story.bookmark("Tom", question)

    model.script = script(Proposal=lambda call: {"reuse": list(call.listed), "new": []})
    story.say("The amulet is in the mill.")
    second = story.bookmark("Tom", question)
    assert (second.id, second.answer) == (first.id, "The amulet is in the mill.")

    model.script = script(Proposal=proposing("where is the AMULET"))
    story.say("Rain.")
    assert [b.id for b in story.settled("Tom").bookmarks] == [first.id]
    assert [list(call.lines) for call in asked(model, question)] == [[1], [2], [3]]


def test_a_derived_question_starts_from_the_answer_and_position_of_its_source(story, model):
    model.script = script(Proposal=proposing("Where is the amulet?"))
    hidden = story.say("The amulet is in the well.")
    story.settled("Tom")

    question = "Is the amulet wet?"
    model.script = script(Proposal=proposing(question, source=1), Answers=answering("Yes"))
    story.say("Thunder.")
    bookmark = story.bookmark("Tom", question)
    [call] = asked(model, question)
    assert list(call.lines) == [2]
    assert "The amulet is in the well." in call.task
    assert (bookmark.answer, bookmark.cites) == ("Yes", [hidden])


def test_a_derived_question_never_serves_the_answer_of_its_source(story, model):
    model.script = script(Proposal=proposing("Where is the amulet?"))
    story.append([{"text": "The amulet is in the well."}, {"text": "Ada has the sword."}])
    story.settled("Tom")
    question = "Who has the sword?"
    model.script = script(Proposal=proposing(question, source=1))
    story.say("Thunder.")
    assert story.bookmark("Tom", question).answer == "Ada has the sword."


def test_an_unknown_question_waits_until_the_story_mentions_it(story, model):
    question = "Where is the amulet?"
    model.script = script()
    story.declare("Tom", question)
    for line in ("Rain falls.", "A cow moos.", "Snow falls."):
        story.say(line)
        story.settled("Tom")
    assert len(asked(model, question)) == 1
    story.say("The amulet is in the well.")
    assert story.bookmark("Tom", question).answer == "The amulet is in the well."


def test_a_concept_reads_only_around_its_name_and_without_it_makes_no_call(story, model):
    question = "Who is Bunbury?"
    model.script = script()
    story.declare("Tom", question, "concept")
    story.extend(filler(5))
    assert story.bookmark("Tom", question).synced_to == 6
    assert asked(model, question) == []

    story.extend([*filler(5), {"text": "Bunbury is an invalid."}, *filler(5)])
    assert story.bookmark("Tom", question).answer == "Bunbury is an invalid."
    assert [list(call.lines) for call in asked(model, question)] == [[11, 12, 13]]


def test_a_behavior_reads_the_characters_own_actions_with_their_lead_ins(story, model):
    question = "How does Tom treat beggars?"
    model.script = script(Answers=answering("He gives bread.", [5]))
    story.declare("Tom", question, "behavior")
    story.extend(filler(2))
    story.say("Alms!", "Beggar")
    gave = story.say("Have some bread.", "Tom")
    story.say("I spit on beggars.", "Ada")
    bookmark = story.bookmark("Tom", question)
    assert [list(call.lines) for call in asked(model, question)] == [[4, 5]]
    assert (bookmark.memo, bookmark.cites) == (["Tom: Have some bread."], [gave])


def test_questions_of_every_type_share_one_call(story, model):
    model.script = script()
    story.say("The Amulet is mine.", "Tom")
    for kind in ("state", "behavior", "concept"):
        story.declare("Tom", f"How does Tom as {kind} see the Amulet?", kind)
    assert len(story.settled("Tom").bookmarks) == 3
    assert [len(call.questions) for call in model.calls if call.job == "Answers"] == [3]


def test_a_skim_finds_the_last_of_many_equal_lines(story, model):
    question = "Where is the amulet?"
    model.script = script()
    for n in range(120):
        story.extend([{"text": f"The amulet is in room {n}."}, *filler(4)])
    story.extend(filler(60))
    story.declare("Tom", question)
    bookmark = story.bookmark("Tom", question)
    assert (bookmark.answer, bookmark.skimmed) == ("The amulet is in room 119.", True)
    [call] = asked(model, question)
    assert list(call.lines) == sorted(call.lines)
    assert 660 in call.lines


def test_a_bookmark_that_is_read_whole_reads_every_line_once_and_says_what_it_costs(story, model):
    question = "Where is the amulet?"
    model.script = script()
    story.extend([{"text": "The amulet is in the well."}, *filler(499)])
    estimate = story.declare("Tom", question, read_whole=True).estimate
    bookmark = story.bookmark("Tom", question)
    calls = asked(model, question)
    assert [n for call in calls for n in call.lines] == list(range(1, 501))
    assert (bookmark.answer, bookmark.skimmed) == ("The amulet is in the well.", False)
    assert abs(estimate.calls - len(calls)) <= 1
    assert 1 <= estimate.input_tokens / sum(call.tokens for call in calls) <= 2


def test_an_audience_does_not_pay_again_for_reading_whole(story, model):
    model.script = script()
    story.extend(filler(500))
    story.declare("Tom", "Where is the amulet?", read_whole=True)
    assert story.settled("Tom", audience="Ann").bookmarks[0].skimmed


def test_a_bookmark_stays_a_near_note_then_goes_until_a_query_selects_it(story, model):
    question = "Where is the amulet?"
    model.script = script(Proposal=proposing(question))
    story.say("The amulet is in the well.")
    story.settled("Tom")
    model.script = script()
    story.extend(filler(3))
    assert [(b.question, b.synced_to) for b in story.settled("Tom").bookmarks] == [(question, 1)]

    story.extend([{"text": "The amulet is in the mill."}, *filler(12)])
    assert story.settled("Tom").bookmarks == []
    model.calls.clear()
    stale = story.recall("Tom", "Have you seen my amulet?")
    assert f"may have changed since:\n- {question} The amulet is in the well." in stale.prompt
    fresh = story.settled("Tom", "Have you seen my amulet?")
    assert f"How things stand:\n- {question} The amulet is in the mill." in fresh.prompt
    assert [call.job for call in model.calls] == ["Answers"]
