from drawing import Call, draws


@draws("Gather")
def gather(draw):
    data = draw.array(draw.shape(1, 4, empty=False, limit=2000), draw.dtype())
    axis = draw.axis(data.ndim)
    size = data.shape[axis]
    indices = draw.array(draw.shape(0, 2, limit=40), draw.dtype(1), -size if draw.opset >= 11 else 0, size - 1)
    return Call([data, indices], {"axis": axis}, ulps=0)
