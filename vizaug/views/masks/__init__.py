"""The Masks page: from the file as stored to ids, one-hot planes and back."""
