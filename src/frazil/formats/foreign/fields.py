"""Arrow fields that carry their Iceberg id into a Parquet file."""

import pyarrow as pa


def with_id(name: str, type_: pa.DataType, field_id: object, nullable: bool = True) -> pa.Field:
    return pa.field(name, type_, nullable, None if field_id is None else {"PARQUET:field_id": str(field_id)})


def without_uuids(type_: pa.DataType) -> pa.DataType:
    """Arrow builds no extension type inside another type, but casts to one."""

    def plain(field: pa.Field) -> pa.Field:
        return field.with_type(without_uuids(field.type))

    if pa.types.is_struct(type_):
        return pa.struct([plain(field) for field in type_])
    if pa.types.is_map(type_):
        return pa.map_(plain(type_.key_field), plain(type_.item_field))
    if pa.types.is_list(type_):
        return pa.list_(plain(type_.value_field))
    return getattr(type_, "storage_type", type_)
