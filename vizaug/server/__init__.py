"""Who has which workspace, and the routes that reach it: the socket, uploads, downloads and static files."""
