import random
import zlib

from hypothesis import given
from hypothesis import strategies as st

from cohesa.pipeline.scheduler import DocumentScheduler, schedule_chunks


def hash_translation(source, context, variant_count):
    return f"{source}:{zlib.crc32(repr(context).encode()) % variant_count}"


def build_scheduler(sources, known, context_size, variant_count, calls, **options):
    def translate(index, context):
        calls.append(index)
        yield
        return hash_translation(sources[index], context, variant_count)

    return DocumentScheduler(sources, known, context_size, translate, **options)


def run_in_random_order(documents, rng):
    tasks = list(schedule_chunks(documents, max_chunks=32))
    task_count = len(tasks)
    while tasks:
        task = rng.choice(tasks)
        if next(task, "finished") == "finished":
            tasks.remove(task)
    return task_count


@given(
    st.lists(st.lists(st.sampled_from([None, None, None, "known_target", ""]), max_size=60), max_size=3),
    st.integers(0, 3),
    st.sampled_from([1, 2, 1000]),
    st.sampled_from([0, 3, 6, 9]),
    st.booleans(),
    st.integers(),
)
def test_chunks_give_the_sequential_result(
    known_lists, context_size, variant_count, max_independent_length, draft_first, seed
):
    rng, progress_calls = random.Random(seed), []
    documents = [
        build_scheduler(
            ["s" * rng.randint(1, 9) for _ in known],
            known,
            context_size,
            variant_count,
            [],
            on_sentence=lambda: progress_calls.append(1),
            needs_context=lambda source: len(source) > max_independent_length,
            draft_first=draft_first,
        )
        for known in known_lists
    ]
    run_in_random_order(documents, rng)
    for document, known in zip(documents, known_lists):
        expected = []
        for source, known_target in zip(document.sources, known):
            preceding = (
                list(zip(document.sources, expected))[-context_size:]
                if context_size and len(source) > max_independent_length
                else []
            )
            context = tuple(pair for pair in preceding if pair[1])
            expected.append(
                hash_translation(source, context, variant_count) if known_target is None else known_target
            )
        assert document.targets == expected
    assert len(progress_calls) == sum(known.count(None) for known in known_lists)


def test_boundary_repair_is_bounded_by_context_size():
    document = build_scheduler(["sentence"] * 400, [None] * 400, 2, 1, calls := [])
    assert run_in_random_order([document], random.Random(0)) == 20
    assert len(calls) <= 400 + 2 * 19


@given(st.integers())
def test_draft_first_uses_only_the_final_context(seed):
    rng = random.Random(seed)
    sources = rng.choices(["free", "needs"], k=100)
    document = build_scheduler(
        sources, [None] * 100, 2, 1000, calls := [], needs_context="needs".__eq__, draft_first=True
    )
    assert run_in_random_order([document], rng) == 100
    assert all(calls.count(index) <= 1 + (source == "needs") for index, source in enumerate(sources))
