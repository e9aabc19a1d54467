import re

from conftest import SKILLS


def test_descriptions_are_short_enough_for_every_request():
    found = [re.search("^description: (.+)", path.read_text(), re.M)[1] for path in SKILLS.glob("*/SKILL.md")]
    assert len(found) == 12
    assert [description for description in found if len(description) > 90] == []


def test_commands_name_scripts_that_exist():
    named = [re.findall(r"/mnt/skills/public/(\S+)", path.read_text()) for path in SKILLS.glob("*/SKILL.md")]
    paths = [path for paths in named for path in paths]
    assert paths and all((SKILLS / path).is_file() for path in paths)
