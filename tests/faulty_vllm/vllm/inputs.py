def tokens_input(tokens):
    return tokens
