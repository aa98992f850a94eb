from ._importing import import_checkpoint as import_checkpoint
