"""The shapes and limits of requests and answers, as the server and the client both know them."""
