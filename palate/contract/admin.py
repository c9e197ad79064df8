"""The shapes of the admin routes' requests and answers, shared by the API, CLI and client."""

import io
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field, StrictBool, field_validator

from . import limits
from .fields import EventType, Id, Name, Number
from .names import DateOrder
from .names import Kind as Kind
from .schemas import Page, Request

FileFormat = Literal["csv", "tsv", "jsonl", "parquet"]
JobKind = Literal["train", "evaluate", "tune"]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Job(BaseModel):
    id: int
    kind: JobKind
    request: dict[str, Any]
    scheduled: bool
    status: JobStatus
    progress: float = Field(description="From 0 to 1.")
    stage: str | None
    error: str | None
    model_version: int | None
    metrics: dict[str, Any] | list[dict[str, Any]] | None = Field(
        description="Held-out scores, a list of them for each model, or the best trial."
    )
    attempts: int
    created_at: datetime
    finished_at: datetime | None


class JobPage(Page):
    jobs: list[Job]


class DataCounts(BaseModel):
    ratings: int
    users: int
    items: int
    revision: int
    ratings_written: int
    events: int = 0
    events_written: int = 0
    metadata_written: int = 0
    last_time: float | None = Field(None, description="Of the latest rating or event.")
    described_users: int = Field(0, description="Those with attributes.")
    described_items: int = Field(0, description="Those with more than an id.")


class VersionSummary(BaseModel):
    model: str
    params: dict[str, Any] = Field(description="The settings as requested.")
    settings: dict[str, Any] = Field(description="The settings as resolved.")
    seed: int
    data: DataCounts
    metrics: dict[str, Any] | None
    learning_curve: list[float] = Field(description="Training error after each epoch.")
    notes: list[str]
    fit_seconds: float = Field(description="For the rating model, at its resolved settings.")
    total_seconds: float = Field(description="With the pick model and any choice of settings.")


class Version(VersionSummary):
    version: int
    folder: str
    checksum: str
    live: bool
    pinned: bool
    held_back: str | None = Field(description="Why this version did not go live.")
    load_error: str | None = Field(None, description="Why a server could not load it.")
    created_at: datetime


class Versions(BaseModel):
    live_version: int | None
    pinned: bool
    models: list[Version]
    trainable: list[str] = Field(default_factory=list, description="Models, the default first.")


class Bounds(Request):
    min: Number
    max: Number


class StoreSettings(BaseModel):
    scale: Bounds
    scale_is_set: bool
    liked_above: float
    goal: list[str] = Field(description="The types that count as success. If none, all do.")


class SettingsChange(Request):
    scale: Bounds | None = None
    scale_is_set: StrictBool | None = Field(None, description="Ignored, so a GET can be PUT back.")
    liked_above: Number | None = None
    goal: list[EventType] | None = Field(None, max_length=limits.EVENT_TYPES, fail_fast=True)
    accept_partial_imports: StrictBool = False


class Scenario(BaseModel):
    name: Id
    options: dict[str, Any]


class Scenarios(BaseModel):
    scenarios: list[Scenario]


class HistogramBar(BaseModel):
    rating: float
    count: int


class Stats(BaseModel):
    ratings: int
    events: int
    event_types: dict[str, int]
    users: int
    items: int
    item_attributes: list[str] = Field(description="The names that a filter may use.")
    histogram: list[HistogramBar]
    settings: StoreSettings
    live: Version | None
    ratings_since_training: int | None
    events_since_training: int | None
    metadata_since_training: int | None = Field(description="Changes to users and items.")
    unfinished_imports: list[str]


class ImportOptions(Request):
    kind: Kind | None = Field(None, description="A single file holds ratings unless this says.")
    type: EventType | None = Field(
        None, description="Of all the events. Among ratings, the type of the rows that rate."
    )
    user: Id | None = Field(None, description="The one user of a personal export.")
    scale: Name | None = Field(None, description="MIN:MAX")
    unrated: float | None = Field(
        None, allow_inf_nan=False, description="Rows with this rating are events."
    )
    columns: str | None = Field(
        None, max_length=10_000, description="FIELD=COLUMN,… by name or by position from 1."
    )
    header: bool | None = Field(None, description="False if the first row is data.")
    sheet: Name | None = None
    encoding: Name | None = None
    date_order: DateOrder | None = None
    skip_bad: bool = False
    dry_run: bool = Field(False, description="Only say how it would be read and what would change.")
    mirror: bool = Field(False, description="Also remove what the source no longer has.")
    yes: bool = Field(False, description="Even if that is a large share.")

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), name)
        except LookupError:
            raise ValueError("name a text encoding, such as utf-8, cp1252 or utf-16") from None
        return name


class BadLine(BaseModel):
    file: str
    line: int
    message: str


class ImportCounts(BaseModel):
    """rows = new + changed + unchanged + superseded + skipped = stored + ignored + skipped.

    Blank rows and headers are not rows.
    """

    rows: int = 0
    new: int = 0
    changed: int = 0
    unchanged: int = 0
    superseded: int = Field(0, description="By another row, or by a later rating that is stored.")
    skipped: int = 0
    removed: int = 0
    stored: int = 0
    ignored: int = Field(0, description="Superseded ratings, and events that are stored already.")


class ImportedFile(ImportCounts):
    name: str
    kind: Kind
    columns: dict[str, str] = Field(default_factory=dict, description="For each field.")
    available: list[str] = Field(default_factory=list, description="All the columns, in order.")
    unused: list[str] = Field(default_factory=list)
    sample: list[dict[str, Any]] = Field(default_factory=list, description="Rows as understood.")
    first_date: datetime | None = None
    last_date: datetime | None = None
    notes: list[str] = Field(default_factory=list)


class ImportReport(ImportCounts):
    id: int | None = Field(description="By which to undo it. Null for a dry run.")
    files: list[ImportedFile]
    bad_lines: list[BadLine] = Field(description="The first 100.")
    scale_set: Bounds | None = Field(description="Given if this import set the scale.")


class Import(BaseModel):
    id: int
    name: str
    status: Literal["running", "undoing", "interrupted", "done", "undone"]
    updated_at: datetime
    files: list[ImportedFile] = Field(description="Their counts.")


class Imports(BaseModel):
    imports: list[Import] = Field(description="Newest first, for as long as they can be undone.")


class Undone(BaseModel):
    id: int
    name: str
    restored: int = Field(description="Rows that are as they were before.")
    kept: int = Field(description="Rows that have been written since, and were left alone.")
    notes: list[str]


class Health(BaseModel):
    status: Literal["ok", "degraded"]


class Readiness(Health):
    model_version: int | None = Field(description="The version that this worker serves.")
    live_version: int | None = Field(description="The version that it should serve.")
    error: str | None
