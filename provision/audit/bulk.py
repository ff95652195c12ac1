"""Many values to or from the database at once.

PostgreSQL's driver, where it is pure Python, pays for each value, and lets go of the interpreter's lock for
each one that it reads. So there they travel as a single JSON text.
"""

from collections.abc import Collection, Sequence
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def is_among(
    connection: sa.Connection, column: sa.Column[str], texts: Collection[str]
) -> sa.ColumnElement[bool]:
    if connection.dialect.name == "sqlite":
        return column.in_(sa.select(sa.column("value")).select_from(sa.func.json_each(as_json(list(texts)))))
    listed = sa.select(sa.func.json_array_elements_text(_sent(list(texts))))
    return column == sa.any_(sa.func.array(listed.scalar_subquery()))


def fetch(connection: sa.Connection, query: sa.Select[*tuple[Any, ...]]) -> Sequence[Sequence[Any]]:
    """In no particular order."""
    if connection.dialect.name == "sqlite":
        return connection.execute(query).all()
    return _received(connection, query.subquery())


def insert_new(connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]) -> None:
    """Rows whose key is taken are passed over."""
    if rows and connection.dialect.name == "sqlite":
        connection.execute(sqlite.insert(table).on_conflict_do_nothing(), rows)
    elif rows:
        connection.execute(_insert_from_json(table, rows))


def insert_new_ids(connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]) -> list[str]:
    """Likewise, and returns the ids of those that went in."""
    if connection.dialect.name == "sqlite":
        return list(
            connection.scalars(sqlite.insert(table).on_conflict_do_nothing().returning(table.c.id), rows)
        )
    return [id for (id,) in _received(connection, _insert_from_json(table, rows).returning(table.c.id).cte())]


def _insert_from_json(table: sa.Table, rows: list[dict[str, Any]]) -> postgresql.Insert:
    names = list(rows[0])
    records = sa.func.json_populate_recordset(sa.literal_column(f"NULL::{table.name}"), _sent(rows))
    source = sa.select(*records.table_valued(*names).c)
    return postgresql.insert(table).from_select(names, source).on_conflict_do_nothing()


def _sent(value: object) -> sa.ColumnElement[Any]:
    return sa.cast(sa.literal(as_json(value), sa.Text), sa.JSON)


def _received(connection: sa.Connection, source: sa.FromClause) -> list[list[Any]]:
    text = connection.scalar(
        sa.select(sa.cast(sa.func.json_agg(sa.func.json_build_array(*source.c)), sa.Text))
    )
    return msgspec.json.decode(text or "[]", type=list[list[Any]])
