"""What is drawn of a summary, once a user has filtered, pinned and regrouped. It needs no model."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any, Self

from earwire.graph.graph import KINDS, Edge, Graph, Subgraph, bundled
from earwire.present import sentences
from earwire.present.drawing.drawing import USUALLY_DRAWN, Drawing
from earwire.present.part_descriptions import PartDescriptions
from earwire.runs.folder.notes import BLANK, Notes, read_notes
from earwire.runs.view import View


@dataclass(frozen=True)
class Outline:
    view: View
    # Each part's nodes, in order of depth.
    parts: dict[str, list[str]]
    # The circuit's edges that it stands for: along its arrows, and within its parts.
    edges: Subgraph

    @classmethod
    def of(
        cls,
        view: View,
        notes: Notes,
        kinds: Collection[str] = KINDS,
        blocks: tuple[int, int] | None = None,
    ) -> Self:
        """Args:
        view: of a run that has a summary.
        notes: a pinned or grouped node joins the picture, with its edges to all that is there.
        kinds, blocks: only such edges are kept, and those of pinned nodes.
        """
        summary = view.summary
        graph = view.graph
        assert summary is not None
        part_of = summary.part_of
        added = set()
        for node in graph.parts[1:-1]:
            note = notes.get(node.name, BLANK)
            group = note.group.strip()
            if note.pinned or (group and node.name not in part_of):
                added.add(node.name)
            if note.pinned or group:
                part_of[node.name] = f"“{group}”" if group else node.name
        absent = graph.named.keys() - part_of.keys()
        pinned = {node for node, note in notes.items() if note.pinned}
        edges = summary.edges(view.wiring) | (graph.touching(added) & ~graph.touching(absent))
        edges &= graph.within(kinds, blocks) | graph.touching(pinned)

        joined = {"input", "logits"}
        for edge, is_kept in zip(graph.edges, edges, strict=True):
            if is_kept:
                joined |= {edge.source, edge.target}
        groups: dict[str, list[str]] = {}
        for name in graph.named:
            if name in joined:
                groups.setdefault(part_of[name], []).append(name)

        def depth(group: str) -> float:
            members = [graph.named[name] for name in groups[group]]
            return fmean(node.block + (0.5 if node.kind == "mlp" else 0) for node in members)

        parts = {}
        for group in sorted(groups, key=depth):
            members = groups[group]
            # A pair's name lists it, and is wrong once one of the two has left.
            is_left_alone = len(members) == 1 and group in summary.parts
            parts[members[0] if is_left_alone else group] = members
        return cls(view, parts, edges)

    @cached_property
    def graph(self) -> Graph:
        """Between two parts it has an edge for each kind of input that is entered."""
        return self.descriptions.described(self.view.graph.grouped(self.parts, self.edges))

    @cached_property
    def descriptions(self) -> PartDescriptions:
        return PartDescriptions(self.view)

    @property
    def titles(self) -> dict[str, str]:
        """What a reader calls the two ends."""
        return {"input": self.view.run.medium.given, "logits": "the answer"}

    def drawing(self, opened: Collection[str] = ()) -> Drawing:
        """The q, k and v edges between two parts are one arrow, unless `source->target` is open."""
        between: dict[tuple[str, str], list[Edge]] = {}
        for edge in self.graph.edges:
            between.setdefault((edge.source, edge.target), []).append(edge)
        arrows = []
        for (source, target), edges in between.items():
            if f"{source}->{target}" in opened:
                arrows += [replace(edge, description=edge.kind) for edge in edges]
            else:
                kinds = ", ".join(edge.kind for edge in edges)
                arrows.append(bundled(source, target, kinds, edges))
        return Drawing(replace(self.graph, edges=arrows), titles=self.titles)

    @cached_property
    def leaders(self) -> dict[str, str]:
        """Each part's strongest node."""
        return {part: sentences.strongest(self.view, nodes) for part, nodes in self.parts.items()}

    def sentences(self) -> list[tuple[str, str]]:
        """Each inner part, with its description and what its strongest node does."""
        said = {part: self.descriptions.with_role(nodes) for part, nodes in self.parts.items()}
        return [(part, sentence) for part, sentence in said.items() if sentence]

    def rows(self) -> list[dict[str, Any]]:
        return [
            {
                "source": edge.source,
                "target": edge.target,
                "kind": edge.kind,
                "edges": edge.count,
                "effect": edge.effect,
                "source_members": " ".join(self.parts[edge.source]),
                "target_members": " ".join(self.parts[edge.target]),
            }
            for edge in self.graph.edges
        ]


def opening_picture(view: View) -> Drawing:
    """What the app opens on: the summary or, if there is none, the strongest edges."""
    notes = read_notes(view.run)
    if view.summary is None:
        graph = PartDescriptions(view).described(view.graph)
        return Drawing(graph, strongest=USUALLY_DRAWN, notes=notes)
    return Outline.of(view, notes).drawing()
