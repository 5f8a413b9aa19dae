"""A workspace's projects on a server: one for the queue, one for the audit and one for whole images."""

from typing import get_args

from rsar_builder.review.editor import project_settings
from rsar_builder.review.regions import label_text
from rsar_builder.review.studio import Studio
from rsar_builder.workspace import Workspace, review_tasks
from rsar_builder.workspace.class_names import store_class_maps
from rsar_builder.workspace.review_decisions import read_every_class
from rsar_builder.workspace.review_tasks import Project, Purpose


class Projects:
    def __init__(self, workspace: Workspace, studio: Studio) -> None:
        """Finds those that the server has, also one whose making was cut off."""
        self._workspace, self._studio = workspace, studio
        self.classes = {label_text(name): name for name in read_every_class(workspace)}
        """The class that each label of the editor stands for."""
        self.found: dict[Purpose, Project] = {}
        self._remote = {each.id: each for each in studio.projects()}
        known = {(each.remote_id, each.created_at): each for each in review_tasks.read_projects(workspace)}
        for remote in self._remote.values():
            if project := known.get((remote.id, remote.created_at)):
                self.found[project.purpose] = project
        for remote in self._remote.values():
            for purpose in set(get_args(Purpose)) - self.found.keys():
                if remote.description == self._description(purpose):
                    self.found[purpose] = review_tasks.store_project(
                        workspace, purpose, remote.id, remote.created_at
                    )
        review_tasks.store_current(workspace, self.found.values())

    def ready(self, purpose: Purpose) -> Project:
        """The project, made if need be, with a label for every class."""
        store_class_maps(self._workspace)
        project = self.found.get(purpose)
        shown = self._remote[project.remote_id].labels if project else []
        # The server refuses to lose a label that an answer uses, so a renamed class keeps its old one too.
        labels = list(dict.fromkeys([*self.classes, *shown]))
        settings = project_settings(purpose, self._workspace.config.dataset.name, labels)
        if project is None:
            made = self._studio.create_project(self._description(purpose), settings)
            return review_tasks.store_project(self._workspace, purpose, made.id, made.created_at)
        if labels != shown:
            self._studio.set_editor(project.remote_id, settings["label_config"])
        return project

    def _description(self, purpose: Purpose) -> str:
        return f"Kept by RSAR Builder ({purpose} of workspace {self._workspace.stamp('id')})."
