"""Correcting a graph, with a record of who did so, when and why."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from atag.cli.graph_options import Abnormality, AsJson, Attribute, GraphName, Overwrite
from atag.cli.printing import open_output, print_json, print_table
from atag.console import logger

if TYPE_CHECKING:
    from atag.kg.curation import Verb

app = typer.Typer()
verbs = typer.Typer(no_args_is_help=True)
app.add_typer(verbs, name="curate", help="Correct a graph. Decisions survive every rebuild.")

Why = Annotated[str, typer.Option(help="The reason, for the log. Quote no report.", metavar="TEXT")]
Who = Annotated[
    str | None,
    typer.Option(help="Who decides. The default is ATAG_USER, or the login name.", metavar="NAME"),
]
EdgeTo = Annotated[
    str, typer.Option(help="Decide about the edge that leads to this node.", metavar="NAME")
]
OneGraph = Annotated[
    str | None, typer.Option(help="Keep to the decisions about this graph.", metavar="NAME")
]


def _decide(verb: "Verb", graph: str | None, *names: str, why: str, who: str | None) -> None:
    from atag.etl.curation import decide

    decision = decide(verb, graph, *names, why=why, who=who)
    typer.echo(f"{decision.id}: {decision}, in the graph {decision.graph}")


@verbs.command()
def reject(
    abnormality: Abnormality,
    why: Why,
    graph: GraphName = None,
    attribute: Attribute = "",
    to: EdgeTo = "",
    who: Who = None,
) -> None:
    """Remove an abnormality, an attribute of it, or an edge."""
    _decide("reject", graph, abnormality, attribute, to, why=why, who=who)


@verbs.command()
def accept(
    abnormality: Abnormality,
    why: Why,
    graph: GraphName = None,
    attribute: Attribute = "",
    to: EdgeTo = "",
    who: Who = None,
) -> None:
    """Mark a node or edge as reviewed and right."""
    _decide("accept", graph, abnormality, attribute, to, why=why, who=who)


@verbs.command()
def pin(
    abnormality: Abnormality,
    why: Why,
    graph: GraphName = None,
    attribute: Attribute = "",
    who: Who = None,
) -> None:
    """Keep an abnormality or an attribute, however rare."""
    _decide("pin", graph, abnormality, attribute, why=why, who=who)


@verbs.command()
def link(
    abnormality: Abnormality,
    to: Annotated[str, typer.Option(help="The node at the other end.", metavar="NAME")],
    why: Why,
    graph: GraphName = None,
    attribute: Attribute = "",
    who: Who = None,
) -> None:
    """Join two abnormalities, or two attributes of one."""
    _decide("link", graph, abnormality, attribute, to, why=why, who=who)


@verbs.command()
def merge(
    abnormality: Abnormality,
    into: Annotated[str, typer.Option(help="The node that stays.", metavar="NAME")],
    why: Why,
    graph: GraphName = None,
    attribute: Attribute = "",
    who: Who = None,
) -> None:
    """Count one abnormality, or one attribute, as another."""
    _decide("merge", graph, abnormality, attribute, into, why=why, who=who)


@verbs.command()
def remap(
    abnormality: Abnormality,
    concept: Annotated[
        str, typer.Option(help="The right concept, such as RID34539.", metavar="ID")
    ],
    why: Why,
    graph: GraphName = None,
    attribute: Attribute = "",
    who: Who = None,
) -> None:
    """Tie a node to another RadLex concept."""
    _decide("remap", graph, abnormality, attribute, concept, why=why, who=who)


@verbs.command()
def undo(
    decision: Annotated[
        str, typer.Argument(help="The decision's id in the log, or its first letters.")
    ],
    why: Why,
    who: Who = None,
) -> None:
    """Take a decision back. The log keeps both."""
    _decide("undo", None, "", "", decision, why=why, who=who)


@verbs.command()
def log(graph: OneGraph = None, as_json: AsJson = False) -> None:
    """List every decision, oldest first."""
    from atag.etl.curation import curation_log
    from atag.kg.curation import log_table

    decisions = curation_log(graph)
    if as_json:
        print_json(decisions)
    elif decisions:
        print_table(log_table(decisions))
    else:
        logger.info("There are no decisions yet.")


@verbs.command()
def queue(
    graph: GraphName = None,
    top: Annotated[int, typer.Option(min=1, help="How many nodes to list.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List what awaits review, the most frequent first."""
    from msgspec.structs import asdict

    from atag.etl.curation import review_queue

    waiting = review_queue(graph)
    if as_json:
        print_json(waiting[:top])
    else:
        print_table([asdict(item) for item in waiting[:top]])
    logger.info(f"Nodes that await review: {len(waiting):,}.")


@verbs.command()
def export(
    out: Annotated[
        Path | None, typer.Option(help="The file to write. The default is standard output.")
    ] = None,
    graph: OneGraph = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the log as CSV, for version control."""
    from atag.etl.decision_file import export_decisions

    with open_output(out, overwrite=overwrite) as stream:
        export_decisions(stream, graph)


@verbs.command()
def apply(
    file: Annotated[Path, typer.Argument(help="A table from `curate export`, or written by hand.")],
    graph: OneGraph = None,
) -> None:
    """Record a file's new decisions: all of them, or none."""
    from atag.etl.decision_file import apply_decisions

    typer.echo(f"New decisions: {len(apply_decisions(file, graph)):,}.")
