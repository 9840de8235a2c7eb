"""`[install]`: a release's packages, installed as a user would install them, with the user's pip or npm."""
