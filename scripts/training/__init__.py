"""Makes what the reader needs: `references` draws its references, `fit` fits its weights."""
