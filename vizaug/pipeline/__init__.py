"""Runs transforms. It knows no particular one. A "step" is a transform within a pipeline.

The path of `pipe(x)`, by module:

1. `transform`: `Transform.__call__` is the entry point.
2. `inputs` wraps each sample in a `SampleState` (`state`), which points to one row of a `Batch` (`batch`).
3. `compose` runs the steps in order. Each "draws" (samples) its random parameters, and then applies them:
   - A `Geometric` step only returns `Move`s: maps of coordinates, which queue up in a `FusedStage` (`stage`).
   - A `Pixelwise` step returns ops, which queue up after those. Or it needs pixels: what is queued runs in
     one of `vizaug.backends`, `grouping` stacks the samples that are alike, and `apply` gets that `Batch`.
4. What is still queued at the end runs, and tensors are returned. For a `Sample`, `warp_objects` also takes
   its objects (boxes, keypoints and outlines) through the same moves.

Functions named `prepare_*` return a closure. `vizaug.core.transfer` explains why.
"""
