"""The Patches page: where patches fall, by attention down a pyramid or by any crop sampler."""
