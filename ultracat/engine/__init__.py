"""The one loop: selector, items, template, strategy, back end, postprocessors, metrics."""
