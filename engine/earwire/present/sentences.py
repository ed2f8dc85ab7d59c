"""What a node does, in words that follow from its stored figures alone."""

from collections import defaultdict
from collections.abc import Sequence

from earwire.evaluate.attention import Attention
from earwire.evaluate.roles import Role
from earwire.runs.node_effects import effect_of, favoured_label
from earwire.runs.view import View
from earwire.wording import count


def role_of(view: View, node: str) -> Role | None:
    return view.summary.roles.get(node) if view.summary else None


def _place(view: View, attention: Attention) -> str:
    medium = view.run.medium
    distance = count(abs(attention.offset), medium.frame)
    return {
        "itself": "at itself",
        "offset": f"{distance} {'back' if attention.offset < 0 else 'ahead'}",
        "context": "at the context",
        "silence": f"at {medium.quiet}",
        "everywhere": "everywhere",
    }[attention.looks]


def strongest(view: View, members: Sequence[str]) -> str:
    """The node that stands for a group, in its box and in its sentence."""
    return max(members, key=lambda node: abs(view.graph.named[node].effect or 0))


def gist(view: View, node: str) -> str:
    """Where a head looks on the run's own clips. Empty if it is no head."""
    role = role_of(view, node)
    return f"looks {_place(view, role.attention)}" if role and role.attention else ""


def _looking(view: View, attention: Attention) -> str:
    words = f"looks {_place(view, attention)}"
    if attention.looks == "everywhere":
        return words
    reads = view.run.medium.span(*attention.reads)
    mostly = f", mostly {reads}" if attention.looks == "context" else ""
    return f"{words} ({attention.share:.0%} of its attention{mostly})"


def sentence(view: View, node: str) -> str:
    """It says that a node helps or hinders only if the 95% interval of its effect does."""
    role = role_of(view, node)
    if role is None:
        return ""
    opening = f"{node} {_looking(view, role.attention)} and" if role.attention else node
    effect = effect_of(view, node)
    if effect is None:
        return f"{opening} was cut on too few {view.run.medium.noun}s to tell what it does."
    figures = f"({effect.value:+.2f}; {effect.low:+.2f} to {effect.high:+.2f})"
    when = f"most at {view.run.medium.span(*role.when)}"
    if effect.high < 0:
        return f"{opening} works against the right answer {figures}, {when}."
    if effect.low <= 0:
        return f"{opening} has no clear effect {figures}."
    favoured = favoured_label(view, node)
    if favoured:
        figures += f", above all with “{favoured.label}” ({favoured.effect:+.2f})"
    return f"{opening} helps the right answer {figures}, {when}."


def plainly(view: View, node: str) -> str:
    """What `sentence` says of a node's effect, with neither its name nor that effect's figures."""
    role = role_of(view, node)
    effect = effect_of(view, node)
    if role is None or effect is None:
        return ""
    if effect.low <= 0 <= effect.high:
        return "has no clear effect by itself"
    does = "helps" if effect.low > 0 else "works against"
    return f"{does} the right answer, most at {view.run.medium.span(*role.when)}"


def where(view: View) -> str:
    """Which blocks and nodes carry the task."""
    inner = view.graph.parts[1:-1]
    clear = []
    by_block: dict[int, float] = defaultdict(float)
    for node in sorted(inner, key=lambda node: -(node.effect or 0)):
        effect = effect_of(view, node.name)
        if effect and effect.low > 0:
            clear.append(node)
            by_block[node.block] += node.effect or 0
    if not clear:
        return "No single head or MLP has an effect that is clearly above zero."
    block = max(by_block, key=by_block.__getitem__)
    heads = [node.name for node in clear if node.kind == "head"][:3]
    return (
        f"Cutting {clear[0].name} costs most. {len(clear)} of the {len(inner)} live nodes "
        f"have an effect that is clearly above zero, and block {block} holds "
        f"{by_block[block] / sum(by_block.values()):.0%} of their sum. "
        + (f"The strongest heads: {', '.join(heads)}." if heads else "None of them is a head.")
    )
