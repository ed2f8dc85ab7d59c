"""The export formats: each one's file ending and what it is for. This file loads no library."""

FORMATS = {
    "zip": (".zip", "The whole run with its notes and no audio, to import on another machine."),
    "html": (".html", "The graph as one page that works offline."),
    "csv": (".csv", "Every live edge with its importance."),
    "graphml": (".graphml", "The graph with its notes, for Gephi, Cytoscape or networkx."),
    "eap-json": (".json", "The graph as EAP-IG reads it."),
    "module": (".safetensors", "Only the live weights and the head, for earwire predict."),
}
