from drawing import Call, draws


@draws("Constant")
def constant(draw):
    return Call([], {"value": draw.array(draw.shape(), draw.dtype())}, ulps=0)
