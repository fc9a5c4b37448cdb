touch updated.flag
