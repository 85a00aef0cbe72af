"""The `search_arena` domain."""

from hyperagents_domains.labels.preset import Preset
from hyperagents_domains.tables import Row


class SearchArena(Preset):
    id_column, label_column = "question_id", "winner"
    input_columns = {"messages_a": "messages_a", "messages_b": "messages_b"}
    classes = ("model_a", "model_b")

    def keeps(self, row: Row) -> bool:
        # Files that were filtered already may have no language.
        return row["language"].casefold() in ("english", "") and not row["winner"].casefold().startswith("tie")
