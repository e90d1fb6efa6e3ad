import pytest
from support import source


def mount(project, front_matter):
    project.write("skills/pdf/SKILL.md", f"---\n{front_matter}\n---\nRead references/forms.md.\n")
    project.mount(source("s", "skills", {"folder": "skills"}))
    return project.service().toolbox.require("pdf")


def test_a_skill_with_other_files_names_its_folder(project):
    skill = mount(project, "name: pdf\ndescription: Fill in forms")
    assert skill() == "Read references/forms.md.\n"
    project.write("skills/pdf/references/forms.md", "")
    project.write("skills/pdf/.DS_Store", "")
    assert skill().endswith(f"{project.folder}/skills/pdf, which holds:\n- references/forms.md\n")


@pytest.mark.parametrize(
    "front_matter",
    [
        "name: pdf\ndescription: Use when: a form is given",
        "name: 'pdf'\ndescription: Use when:\n  a form is given\nlicense: MIT",
        "name: pdf\ndescription: >-\n  Use when: a form\n  is given\nargument-hint: [file] [page]",
    ],
)
def test_front_matter_that_is_not_quite_yaml(project, front_matter):
    assert mount(project, front_matter).spec.description == "Use when: a form is given"
