"""Small JSON documents, with few enough keys and values that they often coincide."""

from hypothesis import strategies as st

keys = st.sampled_from(["a", "b", "c", "0", "a b", "é"])
scalars = st.sampled_from([None, True, False, 0, 1, 2, 1.5, "", "a", "ab", "a\n", "2026-02-30", "2026-02-28"])
documents = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=10,
)
